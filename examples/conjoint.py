"""From a choice-based conjoint to segments, willingness to pay and simulated market shares.

    python examples/conjoint.py [camera.csv]

The camera study is that of Allenby, Brazell, Howell and Rossi (2014), as a long table of the R package
bayesm's ``camera``. Without it, the example uses a simulated study of coffee.
"""

import sys

import pandas as pd

import bayesseg as bs

BRANDS = ["canon", "sony", "nikon", "panasonic"]
FEATURES = ["pixels", "zoom", "video", "swivel", "wifi"]


def cameras(path: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tasks, with the brand in one column, prices in dollars and the None blank; and a market."""
    table = pd.read_csv(path)
    described = table[FEATURES].assign(brand=table[BRANDS].idxmax(axis=1), price=(100 * table.price).round())
    tasks = table[["id", "task", "chosen"]].join(described[table[BRANDS].any(axis=1)])
    products = {
        "Canon, full": ["canon", 1, 1, 1, 1, 1, 279],
        "Sony, zoom and video": ["sony", 0, 1, 1, 0, 0, 179],
        "Nikon, sharp": ["nikon", 1, 1, 0, 0, 0, 179],
        "Panasonic, plain": ["panasonic", 0, 0, 0, 0, 0, 79],
    }
    return tasks, pd.DataFrame.from_dict(products, "index", columns=["brand", *FEATURES, "price"])


def coffees() -> tuple[pd.DataFrame, pd.DataFrame]:
    products = {
        "Kiosk": ["House blend", 1, 3.0],
        "Roastery": ["Single origin", 8, 5.0],
        "Diner": ["Dark", 4, 2.0],
    }
    market = pd.DataFrame.from_dict(products, "index", columns=["roast", "minutes", "price"])
    return bs.datasets.coffee_choices(), market


def main() -> None:
    tasks, products = cameras(sys.argv[1]) if len(sys.argv) > 1 else coffees()
    held_out = tasks.task > tasks.task.max() - 2
    model = bs.LatentClass([bs.Choice(products.columns, signs={"price": "negative"})])
    search = model.search(tasks=tasks[~held_out], k=range(1, 6))
    print(search, search.best.holdout(tasks[held_out]), sep="\n\n")

    fit = model.fit(tasks=tasks, k=search.best.k)
    has_none = tasks.price.hasnans
    print("", fit, "Importance", fit.importance().round(2), fit.willingness_to_pay(), sep="\n\n")
    print("", fit.market_shares(products, none=has_none), sep="\n")

    cheaper = products.astype({"price": float})
    cheaper.loc[products.price.idxmax(), "price"] *= 0.8
    print(f"\nWith {products.price.idxmax()!r} a fifth cheaper:")
    print(fit.market_shares(cheaper, none=has_none).estimate["overall"].round(3).to_string())


if __name__ == "__main__":
    main()
