"""The paper's tables and figures: generating, scoring, ablating and probing."""
