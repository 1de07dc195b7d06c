"""The design: what keywords or a formula ask of the sample table."""
