-- Replaces the first uncompressed entries of a held list with a block that has them compressed.
-- args: list; length and digest, of those entries; block.
--include state held
if take_head(prefix .. 'held:' .. args.list) then call('RPUSH', prefix .. 'blocks:' .. args.list, args.block) end
return cmsgpack.pack(true)
