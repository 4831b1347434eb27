-- Writes the query that gives a name, a count of rows and a checksum for each table, view and sequence.
-- The checksum adds up a hash of each row, so the rows' order does not matter and duplicates count.
SELECT coalesce(string_agg(format(
           'SELECT %L, count(*), left(md5(coalesce(sum(hashtextextended(%s::text, 0)), 0)::text), 8) FROM %I AS r',
           relname, CASE relkind WHEN 'S' THEN '(last_value, is_called)' ELSE 'r' END, relname), ' UNION ALL '), '')
FROM pg_class
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v', 'S')
