-- Starts a new count of the links that are left out for a reason, as their pages are to be read
-- again. The old count stands beside it until the caller has queued them all.
-- args: reason.
--include state
local counted = prefix .. 'left_out:' .. args.reason
call('PFMERGE', prefix .. 'left_out_before:' .. args.reason, counted)
call('DEL', counted)
return cmsgpack.pack(true)
