"""Parse an uploaded file into validated answers, with a question for each ambiguity.

The entry points are `parser.open_table` and `parser.parse_table`; nothing here queries the
database. The stages are `formats` (bytes to rows), `header`, `table` (rows to columns),
`summary_rows`, `layouts` (one row per visit), `column_matching` (columns to fields), `categorical`,
`numeric`, `dates` and `text_columns` (cells to values), `parsed_table` (row validation),
`validation` (whole-file checks) and `preview`.
"""
