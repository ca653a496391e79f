"""The made-up system prompt, and what the engineer on call asks in each incident."""

RUNBOOK = """\
You help the engineer on call for an online shop. The shop runs as eight services behind one gateway.

Work from evidence. Begin with the alert and the metrics of the service that raised it, and then follow \
the requests to the services that it calls. Read logs for the minutes around the first bad reading before \
you widen the window. Compare what you find with the deploys and configuration changes of the same day.

You may read anything. Change nothing unless the engineer asks for that change by name. Never restart a \
database, and never delete data.

Before each call, say in a sentence what you expect to learn. End each answer with the likeliest cause, \
the evidence for it, what speaks against it, and the next step. Give times in UTC. If the evidence is \
thin, say so."""

INCIDENTS = {
    "checkout-timeouts": [
        "Checkout has been timing out for about one order in ten since 09:40. What is going on?",
        "We rolled back the morning's deploy and it did not help. Look further downstream.",
        "Could the connection pool be the cause, and not just a symptom?",
        "The pool is larger now. Check whether every region has recovered.",
        "Gather the evidence for the review.",
    ],
    "search-latency": [
        "Search is three times slower than yesterday, with no more traffic. Find out why.",
        "Is it every shard, or only some?",
        "The index has been rebuilt. Is it back to normal?",
    ],
    "duplicate-emails": [
        "Customers say that they got their confirmation twice. Where do the copies come from?",
        "How many were affected, and since when?",
    ],
    "memory-leak": [
        "The catalog's pods keep being killed for lack of memory. Which release began it?",
        "That release only changed a library. Look for a setting that changed with it.",
        "Two pods run the old setting now. Compare them with the rest.",
        "Is any other service heading the same way?",
    ],
    "stale-stock": [
        "The site shows sold-out items as available. Is the inventory feed behind?",
        "The feed has caught up, but the site is still wrong. Try the caches.",
        "List what we should alert on next time.",
    ],
    "payment-declines": [
        "Declined cards have doubled in the last hour. Is it us or the bank?",
        "The bank says that nothing changed on its side. Check what we send.",
        "Did the retries charge anyone twice?",
        "Write up the timeline.",
    ],
}
