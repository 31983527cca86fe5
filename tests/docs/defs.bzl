"""Tests that are written as what a user types and sees."""

def transcript_test(name, data):
    """Runs the `console` blocks of the Markdown files among `data`; see transcripts.py."""
    native.py_test(
        name = name,
        srcs = ["//tests/docs:transcripts.py"],
        main = "//tests/docs:transcripts.py",
        args = ["$(location //:mlc)"] + ["$(locations {})".format(files) for files in data],
        data = data + ["//:mlc"],
        legacy_create_init = False,
    )
