"""LeRobot v3 datasets, whose episodes are read as videos and whose subtasks are read as events.

`layout` finds a dataset's files, `tables` reads its Parquet tables, and `format` ties together
`reading` and `writing`. Those two import pyarrow, and are imported only when they are needed.
"""
