const words = (text: string) => new Set(text.trim().split(/\s+/));

/** Functions that compute a value from their arguments, the clock or chance, and do nothing else. */
export const FUNCTIONS: ReadonlySet<string> = words(`
  abs char coalesce concat concat_ws format glob hex if ifnull iif instr length like likelihood likely lower ltrim max
  min nullif octet_length printf quote random randomblob replace round rtrim sign soundex sqlite_version substr
  substring trim typeof unhex unicode unistr unistr_quote unlikely upper zeroblob

  avg count group_concat median percentile percentile_cont percentile_disc string_agg sum total
  cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number

  current_date current_time current_timestamp date datetime julianday strftime time timediff unixepoch

  acos acosh asin asinh atan atan2 atanh ceil ceiling cos cosh degrees exp floor ln log log10 log2 mod pi pow power
  radians sin sinh sqrt tan tanh trunc

  -> ->> json json_array json_array_insert json_array_length json_error_position json_extract json_group_array
  json_group_object json_insert json_object json_patch json_pretty json_quote json_remove json_replace json_set
  json_type json_valid jsonb jsonb_array jsonb_array_insert jsonb_extract jsonb_group_array jsonb_group_object
  jsonb_insert jsonb_object jsonb_patch jsonb_remove jsonb_replace jsonb_set

  bm25 highlight match matchinfo offsets snippet
`);

/** The built-in tables that hold only what their arguments give them. */
export const TABLE_FUNCTIONS: ReadonlySet<string> = words("json_each json_tree jsonb_each jsonb_tree");

/** Keywords that a bracket may follow with no function being called. */
export const BEFORE_BRACKET: ReadonlySet<string> = words(`
  all and as between by case cast distinct else escape exists filter from groups having in is join limit materialized
  not offset on or over range rows select then using values when where
`);
