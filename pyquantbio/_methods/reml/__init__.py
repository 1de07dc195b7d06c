"""The general mixed model: REML for each gene, moderated across genes."""
