from urllib.parse import quote

import pytest

from evenhand.passwords import is_address, redacted, scrubbed

ODD = ["Zq1", "Zq1@Xv2", "Zq1/Xv2", "Zq1?Xv2#Wk3", "Zq1:Xv2 Wk3", "Zq1&Xv2=Wk3", "Zq1?password=Xv2", "Zq1%\nXv2"]
FORMS = ["postgresql://ana:{}@host:5432/db", "postgresql://host:5432/db?password={}", "x+y://a:{0}@h/d?a=1&PWD={0}"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("password", [*ODD, *(quote(password, safe="") for password in ODD)])
def test_no_piece_of_a_password_is_left(form, password):
    address = form.format(password)
    shown = redacted(address) + scrubbed(
        f'{address} failed: no host "xv2", no port "Zq1"'.replace("xv2", password), address
    )
    for piece in ("Zq1", "Xv2", "Wk3"):
        assert piece not in shown


@pytest.mark.parametrize("place", ["postgresql://ana@host:5432/db?sslmode=require", "sqlite:///C:/a@b.db", "a:b@c.csv"])
def test_a_place_without_a_password_is_unchanged(place):
    assert redacted(place) == place


def test_paths_are_not_addresses():
    assert is_address("sqlite:///x.db")
    assert not is_address("C://data/x.csv")
    assert not is_address("data/x.csv")
