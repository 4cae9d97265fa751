"""Per-heading answers, which `MappingDecisions.load_heading_mappings` applies to later files."""

from typing import Any

from patients.parsing.parsed_table import ParsedTable


def collect_heading_mappings(parsed_table: ParsedTable) -> dict[str, dict[str, Any]]:
    """Return a JSON document per casefolded heading that has given or inferred answers.

    Each holds the heading's `target`, its `answers`, and the `headings` of the file, by which a
    later file is recognized as the same register. Generated headings identify no column.
    """
    decisions = parsed_table.decisions
    answers = decisions.get_reusable_answers()
    mappings = {}
    # A decision may be about a column that reshaping has replaced.
    headings = {decision.column for decision in decisions.recorded.values()} - {""}
    for original_heading in headings:
        heading, target = (
            original_heading.casefold(),
            parsed_table.targets_by_heading.get(original_heading),
        )
        if heading.removeprefix("column ").isdigit():
            continue
        asked = {
            name.casefold()
            for name, decision in decisions.recorded.items()
            if decision.column == original_heading
        }
        # Answers about the target's codes are included even if this file lacks those codes.
        heading_answers = {
            name: option
            for name, option in answers.items()
            if name in asked
            or (not name.startswith("column:") and name.split(":")[1:2] == [target])
        }
        if heading_answers:
            mappings[heading] = {
                "target": target,
                "answers": heading_answers,
                "headings": sorted(decisions.source_headings),
            }
    return mappings
