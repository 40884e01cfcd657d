"""Times auto's encoder beside plain sentence-transformers: python -m benchmarks.encoding FILE

Both encode the same texts in float32, by turns. Ours takes them in the parts that a search does.
"""

import argparse
import statistics
import time
from pathlib import Path

from sentence_transformers import SentenceTransformer

from benchmarks.auto.sheets import read_csv
from typhoon.auto.encoders import open_encoder
from typhoon.auto.state import in_chunks
from typhoon.launch.process_state import keep_freed_memory, quieten_libraries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a CSV file with a column text")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()

    quieten_libraries()
    keep_freed_memory()  # for both
    texts = read_csv(given.file).text[: given.rows].tolist()
    chunks = in_chunks([(text,) for text in texts])
    plain = SentenceTransformer(given.encoder, device="cpu")
    ours = open_encoder(given.encoder, "cpu")
    contenders = {
        "sentence-transformers": lambda: plain.encode(texts),
        "ours": lambda: [ours.of_rows(chunk) for chunk in chunks],
    }

    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(given.rounds):
        for name, encode in contenders.items():
            started = time.perf_counter()
            encode()
            rates[name].append(len(texts) / (time.perf_counter() - started))
    for name, rounds in rates.items():
        spread = f"{min(rounds):,.0f} to {max(rounds):,.0f}"
        print(f"{name}: {statistics.median(rounds):,.0f} texts a second ({spread})")


if __name__ == "__main__":
    main()
