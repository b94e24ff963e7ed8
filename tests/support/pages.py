"""Reading a page that AppTest has run."""


def said(app):
    return " ".join(element.proto.body for element in app.main.get("html") if "<style>" not in element.proto.body)
