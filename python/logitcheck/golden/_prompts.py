"""The prompts that are used when none are given."""

# A wrong rotary base or scaling barely moves the first few positions, so one prompt is long:
# about 600 tokens, which still fits a context of 1024. Its end refers back to its start.
_LONG = " ".join(
    [
        "The keeper of the lighthouse at Cape Marrow wrote one line in her log every evening.",
        *(
            f"On day {day} the wind came from the {wind}, and {day * 7 % 11 + 2} {vessels} "
            "passed the point before dark."
            for day, (wind, vessels) in enumerate(
                (
                    (wind, vessels)
                    for vessels in ("ferries", "yachts", "barges", "tankers", "canoes", "tugs")
                    for wind in ("north", "east", "south", "west", "hills")
                ),
                start=1,
            )
        ),
        "Years later, people still read the log of the lighthouse at Cape",
    ]
)

TEXT_PROMPTS = ("I love to", "Today is a", "What is the", _LONG)
IMAGE_PROMPT = "Describe this image"
VIDEO_PROMPT = "Describe this video"
