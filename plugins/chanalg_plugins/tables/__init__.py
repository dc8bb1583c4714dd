"""The one reader of text tables: matrices, edges, labels and side information.

text.py       a file's separator and comments, and its rows as the csv module splits them
layout.py     which rows are titles, header and data, and which columns only name the rows
splitting.py  all the data as columns (columns.py), split by Arrow (arrow.py) if the file is large
words.py      what a cell says: a number, a missing value, a total

What the columns mean is left to the caller.
"""
