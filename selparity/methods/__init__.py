"""The selection and shrinkage methods: their definitions and native fits."""
