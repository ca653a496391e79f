"""Stands in for the shop's database. All of the data is made up."""

from typing import Any

ORDERS: dict[str, dict[str, Any]] = {
    "A-1042": {
        "email": "customer1@example.com",
        "status": "shipped",
        "placed": "2026-09-07",
        "parcel": "PX-88231",
        "items": [
            {"sku": "TENT-RIDGE-2", "name": "Ridge tent for two", "paid_eur": 249.0},
            {"sku": "PEG-ALU-10", "name": "Aluminium pegs, pack of 10", "paid_eur": 12.5},
        ],
    },
    "A-0977": {
        "email": "customer2@example.com",
        "status": "delivered",
        "placed": "2026-08-31",
        "delivered": "2026-09-03",
        "parcel": "PX-87410",
        "items": [
            {"sku": "LAMP-HEAD-300", "name": "Head torch, 300 lumen", "paid_eur": 34.9},
            {"sku": "MUG-TI-450", "name": "Titanium mug", "paid_eur": 27.0},
        ],
    },
    "A-1003": {
        "email": "customer3@example.com",
        "status": "delivered",
        "placed": "2026-09-02",
        "delivered": "2026-09-05",
        "parcel": "PX-87766",
        "items": [{"sku": "BOOT-FELL-42", "name": "Fell boots, size 42", "paid_eur": 159.0}],
    },
}

PARCELS: dict[str, dict[str, Any]] = {
    "PX-88231": {
        "expected": "2026-09-11",
        "scans": [
            {"at": "2026-09-07T16:20", "place": "Kassel", "event": "collected"},
            {"at": "2026-09-08T03:05", "place": "Hanover", "event": "sorted"},
            {"at": "2026-09-09T21:40", "place": "Bremen", "event": "arrived at the depot"},
        ],
    },
}

STOCK = {"BOOT-FELL-42": 11, "BOOT-FELL-43": 3, "LAMP-HEAD-300": 40, "TENT-RIDGE-2": 0}
