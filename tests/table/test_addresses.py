from ipaddress import ip_network

import polars as pl

from nidsmith.table.addresses import address_keys, address_numbers, canonical, span


def test_each_address_has_one_spelling():
    cells = pl.Series(
        [" 10.0.0.1", "010.0.0.001", "::FFFF:10.0.0.1", "FE80:0000:0:0:0:0:0:01", "host ", "-", None]
    )
    assert canonical(cells).to_list() == [*["10.0.0.1"] * 3, "fe80::1", "host", None, None]


def test_numbers_fall_into_their_networks():
    numbers = address_numbers(pl.Series(["10.0.0.0", "10.255.255.255", "ff00::", "host", "1.2.3.999", None]))
    assert numbers.to_list() == [*span(ip_network("10.0.0.0/8")), 0xFF << 120, None, None, None]


def test_keys_keep_their_recipe():
    keys = address_keys(pl.Series(["10.0.0.1", "fe80::1", "host", None]))
    assert keys.tolist() == [969060191337387942, 16945495523309670937, 4776548392910549058, 0]
    assert not len(address_keys(pl.Series([], dtype=pl.String)))
