"""The view of a project's guidelines, which are written in Markdown."""

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QTextCharFormat, QTextCursor, QTextDocument
from PySide6.QtWidgets import QTextBrowser

from dvcapp.ui.widgets import factory

_FEATURES = (
    QTextDocument.MarkdownFeature.MarkdownDialectGitHub
    | QTextDocument.MarkdownFeature.MarkdownNoHTML
)
_WEB_SCHEMES = "http", "https"
_INDENT_PX = 16
_HEADING_SIZE_ADJUSTMENTS = {1: 1}  # by level; Qt's own sizes are too large for a side panel


class GuidelinesView(QTextBrowser):
    """Shows Markdown that may be someone else's, so it loads nothing.

    HTML stays text, a picture is replaced by its description, and only a web link opens.
    """

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName("Guidelines")
        self.setAcceptDrops(False)
        self.setMinimumHeight(self.fontMetrics().height())  # so that a small screen is enough
        factory.set_tab_focus(self, *factory.VERTICAL_KEYS, *factory.PAGE_KEYS)
        self._markdown = ""
        self._shown: QTextDocument | None = None
        self.anchorClicked.connect(_open_web_link)
        self.highlighted.connect(self._show_address)

    def show_markdown(self, markdown: str) -> None:
        if markdown != self._markdown:
            self._markdown = markdown
            self.restyle()

    def restyle(self) -> None:
        """Render the text again, since links take their colour from the theme."""
        document = QTextDocument()
        document.setDefaultFont(self.font())
        document.setIndentWidth(_INDENT_PX)
        document.setMarkdown(self._markdown, _FEATURES)
        _replace_pictures(document)
        _shrink_headings(document)
        self.setDocument(document)
        self._shown = document  # the view does not own it

    def _show_address(self, url: QUrl) -> None:
        self.setToolTip("" if url.isEmpty() else factory.plain_tooltip(url.toString()))


def _replace_pictures(document: QTextDocument) -> None:
    cursor = document.find("\N{OBJECT REPLACEMENT CHARACTER}")
    while not cursor.isNull():
        picture = cursor.charFormat()
        description = picture.stringProperty(QTextCharFormat.Property.ImageAltText)
        cursor.insertText(f"[{description or 'picture'}]", QTextCharFormat())
        cursor = document.find("\N{OBJECT REPLACEMENT CHARACTER}", cursor)


def _shrink_headings(document: QTextDocument) -> None:
    block = document.begin()
    while block.isValid():
        level = block.blockFormat().headingLevel()
        if level:
            size = QTextCharFormat()
            adjustment = _HEADING_SIZE_ADJUSTMENTS.get(level, 0)
            size.setProperty(QTextCharFormat.Property.FontSizeAdjustment, adjustment)
            cursor = QTextCursor(block)
            cursor.movePosition(cursor.MoveOperation.EndOfBlock, cursor.MoveMode.KeepAnchor)
            cursor.mergeCharFormat(size)
        block = block.next()


def _open_web_link(url: QUrl) -> None:
    if url.scheme() in _WEB_SCHEMES:
        QDesktopServices.openUrl(url)
