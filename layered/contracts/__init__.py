"""The three documents: their models, reader, writer and patcher."""
