"""The formats that are zip archives of XML: Office's, OpenDocument and EPUB."""
