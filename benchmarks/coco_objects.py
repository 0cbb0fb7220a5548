"""Find which of COCO's 80 kinds of object a caption names, as CHAIR does (Rohrbach et al., 2018).

The list of synonyms is this project's own, so its figures are close to CHAIR's and not the same.
"""

import re

from dvcapp.scoring.clips import tokenise_clip_caption

PERSON = "person"

# Each line is one kind of object: COCO's name for it, and then its synonyms.
_KINDS = """
person, people, man, men, woman, women, boy, girl, child, children, kid, baby, babies, toddler, \
teenager, adult, guy, lady, ladies, gentleman, someone, somebody, individual, crowd, \
mother, father, bride, groom, player, batter, baseball pitcher, catcher, umpire, athlete, \
skier, snowboarder, \
surfer, skateboarder, skater, rider, biker, cyclist, motorcyclist, driver, passenger, pedestrian, \
chef, worker, officer, policeman, soldier, student, tourist, spectator, customer, vendor, narrator
airplane, plane, aeroplane, jet, jetliner, airliner, aircraft, biplane
apple
backpack, knapsack
banana
baseball bat, bat
baseball glove, mitt
bear, polar bear, panda
bed
bench
bicycle, bike
bird, duck, goose, geese, gull, seagull, pigeon, parrot, owl, swan, eagle, heron, pelican, ostrich
boat, ship, sailboat, canoe, kayak, yacht, ferry
book
bottle
bowl
broccoli
bus
cake, cupcake, cheesecake
car, taxi, van, minivan, suv, jeep, sedan
carrot
cat, kitten, kitty
cell phone, phone, cellphone, smartphone, telephone
chair, armchair, stool
clock
couch, sofa
cow, cattle, bull, calf, calves, ox, oxen
cup, mug
dining table, table, desk
dog, puppy, puppies
donut, doughnut
elephant
fire hydrant, hydrant
fork
frisbee
giraffe
hair drier, hair dryer
handbag, purse
horse, pony, ponies, foal
hot dog, hotdog
keyboard
kite
knife, knives
laptop, computer
microwave, microwave oven
motorcycle, motorbike, motor bike, dirt bike, scooter, moped
mouse, computer mouse
orange
oven, stove
parking meter
pizza
potted plant, houseplant
refrigerator, fridge
remote
sandwich, burger, hamburger, cheeseburger
scissors
sheep, lamb, ram
sink
skateboard
skis, ski
snowboard
spoon
sports ball, ball
stop sign
suitcase, luggage
surfboard
teddy bear, stuffed bear
tennis racket, racket, racquet
tie, necktie
toaster, toaster oven
toilet, urinal
toothbrush
traffic light, traffic signal, stop light, stoplight
train, locomotive, train car, passenger train
truck, pickup
tv, television, monitor, computer monitor
umbrella
vase
wine glass
zebra
"""
_KIND_OF_TERM = {
    term: line.split(", ")[0] for line in _KINDS.strip().splitlines() for term in line.split(", ")
}
KINDS = list(dict.fromkeys(_KIND_OF_TERM.values()))
# Before the name of an animal or a vehicle, these describe it and name no person.
_QUALIFIERS = {"baby", "adult", "mother", "passenger"}
_NO_OBJECT = re.compile(r"\b(mp3|dvd|cd|record) player|\bchild(ren)?'s toy", re.IGNORECASE)


def _kind_of(term: str) -> str | None:
    """Return the kind of object that a term names, in the singular, plural or possessive."""
    for ending in ("", "'s", "s", "es"):
        kind = _KIND_OF_TERM.get(term.removesuffix(ending))
        if kind is not None:
            return kind
    return None


def named_objects(caption: str) -> set[str]:
    """Return the kinds of object in a caption. A term of two words comes first: "hot dog"."""
    words = tokenise_clip_caption(_NO_OBJECT.sub("", caption))
    kinds = set()
    while words:
        kind = _kind_of(" ".join(words[:2]))
        if kind is not None:
            kinds.add(kind)
            del words[:2]
            continue
        word = words.pop(0)
        is_qualifier = word in _QUALIFIERS and any(
            _kind_of(" ".join(words[:length])) for length in (1, 2)
        )
        kind = _kind_of(word)
        if kind is not None and not is_qualifier:
            kinds.add(kind)
    return kinds
