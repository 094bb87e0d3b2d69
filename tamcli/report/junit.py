"""A backtest's gates as JUnit XML, one test for each limit."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tamcli.evaluation.backtest import Backtest
from tamcli.evaluation.gates import METRICS
from tamcli.report import summary
from tamcli.report.console import one_line


def backtest_junit(result: Backtest) -> bytes:
    cases = [(gate.name, gate.status, gate.message) for gate in result.gates]
    if result.counts["scored"]:  # CI servers refuse a report with no test in it.
        cases.insert(0, ("scored min 1", "passed", summary.extent(result)))
    statuses = [status for _, status, _ in cases]
    counts = {"tests": str(len(cases)), "failures": str(statuses.count("failed")), "errors": "0"}
    root = Element("testsuites", counts)
    suite = SubElement(
        root, "testsuite", counts, name=one_line(summary.title(result)), skipped=str(statuses.count("skipped"))
    )
    properties = SubElement(suite, "properties")
    final = result.metrics.filter(model=result.trial.final).row(0, named=True)
    facts = {"final": result.trial.final} | result.trial.provenance | {name: final[name] for name in METRICS}
    for name, value in facts.items():
        if value is not None:
            SubElement(properties, "property", name=one_line(name), value=one_line(value))
    for name, status, message in cases:
        case = SubElement(suite, "testcase", classname=one_line(f"backtest.{result.trial.target}"), name=name)
        if status == "passed":
            SubElement(case, "system-out").text = message
        else:
            SubElement(case, "failure" if status == "failed" else "skipped", message=message).text = message
    indent(root)
    document: bytes = tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"
