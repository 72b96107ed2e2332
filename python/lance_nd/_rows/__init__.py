"""`NdArray` and `NdRecordBatch`: rows in memory."""
