"""Read events from flat records: the rows of a table, or the objects of a JSON file.

People name their columns in many ways, so `mapping` first gives each column a role, such as "start"
or "caption". The user sees the result and can change it. Where the values allow two readings,
`time_columns` and `video_column` stop and ask. `rows` then reads the events by role.
"""
