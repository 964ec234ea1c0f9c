import kinds
import pytest


@pytest.fixture(scope="package")
def rows():
    return kinds.incidents()


@pytest.fixture(scope="package")
def model(rows):
    """Fitted on the first nine months."""
    return kinds.fit(rows[rows["time"] < "2022-10"], text_column="notes")
