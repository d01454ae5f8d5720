-- Bans a site and discards some of its queue, or lifts its ban.
-- args: site; banned; most, the number of URLs to discard.
-- Result: how many were discarded.
--include state seen sites queue
site_named(args.site).banned = args.banned or nil
if args.banned then return reply(purge(args.site, 'banned', args.most)) end
state.epoch = state.epoch + 1 -- links that workers remember as refused are wanted again
return reply(0)
