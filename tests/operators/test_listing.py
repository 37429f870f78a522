"""docs/operators.md says what the compiler has."""

import onnx

from tests.operators import conformance, listing


def test_the_page_is_current():
    assert listing.PAGE.read_text() == listing.page(), "run: python -m tests.operators.listing"


def test_every_operator_of_onnx_is_either_there_or_named_in_the_introduction():
    introduction = listing.PAGE.read_text().partition(listing.MARK)[0]
    names = {schema.name for schema in onnx.defs.get_all_schemas_with_history() if not schema.domain}
    assert not [name for name in names - {row[0] for row in listing.operators()} if name not in introduction]


def test_the_page_counts_the_tests_of_onnx():
    names = set(conformance.included())
    passed = len(names - set(conformance.listed_failures()))
    assert f"{passed:,} of {len(names):,}" in listing.PAGE.read_text()
