import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import pyquantbio as pqb

KNOWN = {"Liver": {"ALB", "APOA2", "F9"}, "Kidney": {"UMOD"}, "Lung": {"SFTPC"}, "Testis": {"PRM1"}}
IN_MOUSE = {name: name for name in (*KNOWN, "Bone.Marrow")}
IN_MOUSE |= {"Heart.Muscle": "Heart", "Placenta": "E14.5.Placenta"}


def test_known_markers_and_the_mouse_lists(atlas, data):
    mouse = pd.read_csv(data / "tissue_atlas" / "mouse_encode_specific.tsv.gz", sep="\t")
    enriched = mouse[mouse["Group"] == "Tissue-Enriched"]
    highest = atlas.to_df().idxmax()
    precision = []
    for tissue, mouse_tissue in IN_MOUSE.items():
        table = pqb.get.markers(pqb.tl.markers(atlas, group=tissue, se="none"))
        for selection in ("marker", "marker_quantile"):
            markers = table[table[selection]]
            assert set(markers["symbol"]) >= KNOWN.get(tissue, set())
            assert set(highest[markers.index]) == {tissue}
        shared = table[table["symbol"].isin(mouse["symbol"])]
        truth = shared["symbol"].isin(enriched.loc[enriched["Tissue"] == mouse_tissue, "symbol"])
        ranked = (shared["specificity"], shared["score"].fillna(-99), shared["m_min"])
        precision.append([average_precision_score(truth, by) for by in ranked])
    by_specificity, by_score, by_fold_change = np.mean(precision, axis=0)
    print(f"Specificity {by_specificity:.3f}, score {by_score:.3f}, fold change {by_fold_change:.3f}")
    assert by_specificity >= by_score >= 0.29
    assert by_score > by_fold_change
