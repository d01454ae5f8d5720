-- Keeps the number of sites within a cap. It runs on the first partition, for all of them.
-- args: most; sites, each {name, is a seed's}.
-- Result: for each site, whether it is in the crawl.
--include state
local admitted, key = {}, prefix .. 'admitted'
for i, site in ipairs(args.sites) do
  if site[2] or call('SCARD', key) < args.most then call('SADD', key, site[1]) end
  admitted[i] = call('SISMEMBER', key, site[1]) == 1
end
return cmsgpack.pack(admitted)
