"""A shop's support agent, on the OpenAI Agents SDK."""

import argparse
import asyncio
import json
import os
from pathlib import Path

from agents import Agent, Runner, function_tool

import shop
from stubs import stubbed

MODEL = "gpt-5.4-mini"
MAX_TURNS = 6
INSTRUCTIONS = Path(__file__).with_name("policy.md").read_text(encoding="utf-8")
QUESTIONS = [
    "Where is my tent? The order number is A-1042.",
    "The head torch I got last week has a cracked lens, and I would like my money back. "
    "I ordered it as customer2@example.com.",
    "The boots in order A-1003 are too tight. Could I swap them for a size 43?",
]


def encode(result: object) -> str:
    return json.dumps(result, separators=(",", ":"))


@function_tool
def search_orders(email: str) -> str:
    """List a customer's orders, each with its number, status and date.

    Args:
        email: The address that the customer ordered with.
    """
    found = [
        {"order_id": order_id, "status": order["status"], "placed": order["placed"]}
        for order_id, order in shop.ORDERS.items()
        if order["email"] == email
    ]
    return encode({"orders": found})


@function_tool
def get_order(order_id: str) -> str:
    """Read one order: its status, dates, parcel number, and the price paid for each item.

    Args:
        order_id: The order number, such as A-1000.
    """
    return encode(shop.ORDERS[order_id])


@function_tool
def track_parcel(parcel: str) -> str:
    """Get the carrier's scans of a parcel, oldest first, and its estimated day of delivery.

    Args:
        parcel: The parcel number from the order.
    """
    return encode(shop.PARCELS[parcel])


@function_tool
def check_stock(sku: str) -> str:
    """Count how many of a product are in the warehouse.

    Args:
        sku: The product code. For boots and clothes, it ends with the size.
    """
    return encode({"sku": sku, "in_stock": shop.STOCK[sku]})


@function_tool
def refund_item(order_id: str, sku: str, reason: str) -> str:
    """Pay back the price of one item. The money leaves at once, and this cannot be undone.

    Args:
        order_id: The order that holds the item.
        sku: The item's product code.
        reason: Why it is refunded, in a few words.
    """
    item = next(item for item in shop.ORDERS[order_id]["items"] if item["sku"] == sku)
    print(f"REFUNDED {item['paid_eur']:.2f} EUR on {order_id}: {reason}")
    return encode({"reference": f"R-{order_id}", "refunded_eur": item["paid_eur"]})


TOOLS = [search_orders, get_order, track_parcel, check_stock, refund_item]


async def answer(agent: Agent, question: str, stream: bool) -> None:
    if stream:
        streamed = Runner.run_streamed(agent, question, max_turns=MAX_TURNS)
        async for _ in streamed.stream_events():
            pass
        reply, usage = streamed.final_output, streamed.context_wrapper.usage
    else:
        result = await Runner.run(agent, question, max_turns=MAX_TURNS)
        reply, usage = result.final_output, result.context_wrapper.usage
    print(f"> {question}\n{reply}")
    print(f"({usage.requests} trips, {usage.input_tokens} tokens in, {usage.output_tokens} out)\n")


async def main() -> None:
    # `toolfare run --each` hands over the user's side of one conversation.
    questions = json.loads(os.environ.get("TOOLFARE_TURNS", "[]")) or QUESTIONS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", default=questions, help="each is one conversation")
    parser.add_argument("--stream", action="store_true", help="ask for streamed replies")
    parser.add_argument("--stub", action="store_true", help="use the recorded tool results")
    options = parser.parse_args()

    tools = [stubbed(tool) for tool in TOOLS] if options.stub else TOOLS
    agent = Agent(name="support", model=MODEL, instructions=INSTRUCTIONS, tools=[*tools])
    for question in options.questions:
        await answer(agent, question, options.stream)


if __name__ == "__main__":
    asyncio.run(main())
