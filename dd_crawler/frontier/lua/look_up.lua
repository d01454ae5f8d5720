-- What the partition knows of a URL and its site. It changes nothing.
-- args: site; fingerprint.
-- Result: in_scope, rest (the time until the site's next permit), and where they apply: depth, status,
--   has_item and reason (why it is missing); refusal, why the site takes no URLs.
--include state seen sites
local site = site_named(args.site)
local depth, status, has_item, reason = look_up(args.fingerprint)
return cmsgpack.pack({
  depth = depth, status = status, has_item = has_item, reason = reason,
  in_scope = site.in_scope or false, refusal = refusal_of(site), rest = math.max(0, site.next - now),
})
