"""Counts the test cases of a `bazel test` run.

usage: count_tests.py BUILD_EVENT_JSON_FILE
"""

import json
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_cases(report: str) -> Counter[bool]:
    cases = ElementTree.parse(report).iter("testcase")
    return Counter(
        case.find("failure") is None and case.find("error") is None for case in cases if case.find("skipped") is None
    )


def main() -> None:
    outcomes: Counter[bool] = Counter()
    for line in Path(sys.argv[1]).read_text().splitlines():
        result = json.loads(line).get("testResult")
        if result is None:
            continue
        outputs = {output["name"]: output["uri"] for output in result["testActionOutput"]}
        try:
            cases = count_cases(unquote(urlparse(outputs["test.xml"]).path))
        except (KeyError, OSError, ElementTree.ParseError):
            cases = Counter()
        # A test that crashed may not have reported its failure.
        outcomes += cases | Counter([result["status"] == "PASSED"])
    print(f"{outcomes[True]} passed, {outcomes[False]} failed")


if __name__ == "__main__":
    main()
