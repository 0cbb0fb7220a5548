"""Which rows travel between projects, in a merge or in an annotator's package."""

from sqlalchemy import ColumnElement, Table, select

from dvcapp.store.edit_log import EditKind
from dvcapp.store.schema import (
    draft,
    edit,
    not_withdrawn,
    outcome,
    revision,
    run,
    strength,
    verdict,
)

# The tables that are copied, parents before children. Each maps to the column that holds the id
# of the run or edit to which a row belongs.
ITEM_ID_COLUMNS = {
    run: "id",
    outcome: "run_id",
    strength: "run_id",
    draft: "run_id",
    edit: "id",
    revision: "edit_id",
    verdict: "edit_id",
}
SHARED_TABLES = tuple(ITEM_ID_COLUMNS)


def is_shared(table: Table) -> ColumnElement[bool]:
    """Return the SQL condition that a row can go into another project.

    What imports and merges brought can. The intake steps themselves cannot, nor can their undos
    and redos, because those concern one project only.
    """
    condition = not_withdrawn(table.c[ITEM_ID_COLUMNS[table]])
    if table is edit:
        target = edit.alias("target")
        target_kind = select(target.c.kind).where(target.c.id == edit.c.target_id).scalar_subquery()
        condition &= edit.c.kind != EditKind.INTAKE
        condition &= target_kind.is_distinct_from(EditKind.INTAKE.value)
    return condition
