"""Parse XML into elements that know their line numbers, which ElementTree does not keep."""

from dataclasses import dataclass, field
from xml.parsers import expat

from dvcapp.core import limits
from dvcapp.formats.context import ParseContext
from dvcapp.formats.text_io import nesting_error


@dataclass
class XmlNode:
    tag: str
    line: int
    attributes: dict[str, str]
    content: list["XmlNode | str"] = field(default_factory=list)

    @property
    def local_name(self) -> str:
        """The tag without its namespace's prefix."""
        return self.tag.rpartition(":")[2]

    @property
    def children(self) -> list["XmlNode"]:
        return [part for part in self.content if isinstance(part, XmlNode)]

    @property
    def text(self) -> str:
        """The text that is directly in this element."""
        return "".join(part for part in self.content if isinstance(part, str))


def parse_xml(context: ParseContext) -> XmlNode:
    """Return the root element. Raises `UserError` for invalid XML, and for declared entities."""
    text = context.text.lstrip()  # expat allows nothing before the XML declaration
    stripped_lines = context.text.count("\n", 0, len(context.text) - len(text))
    parser = expat.ParserCreate()
    document = XmlNode("", 0, {})
    stack = [document]

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > limits.MAX_NESTING_DEPTH:
            raise nesting_error(context.path)
        node = XmlNode(tag, parser.CurrentLineNumber + stripped_lines, attributes)
        stack[-1].content.append(node)
        stack.append(node)

    def refuse_entities(*_: object) -> None:
        cause = "it declares XML entities, which annotation tools never do"
        raise context.error(cause, "Save it again with the tool that made it.")

    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda data: stack[-1].content.append(data)
    parser.EntityDeclHandler = refuse_entities
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = f"it is not valid XML ({error})"
        raise context.error(cause, "Correct it at that position.") from error
    return document.children[0]
