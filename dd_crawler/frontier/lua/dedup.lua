-- Shares what the dedup feature knows: hashes of pages, and each site's log of observations.
-- args: entries, each {key, value}, stored unless the key is taken. An entry {key, fingerprint,
--   fingerprints} asks whether a URL may stand for all its variants: not if one of those other URLs
--   is stored or on its way, or another variant that asked is. observations, each {site, packed};
--   logs, each {site, how many of its observations the caller has}; held, candidates as in
--   add.lua, to hold as junk unless they are known.
-- Result: {for each entry, the value that was there first or ''; for each log, the rest of it;
--   whether the candidates are held}.
--include state seen sites queue
local function gives_page(fingerprint)
  local _, status, has_item = look_up(fingerprint)
  return has_item or status == WAITING
end

local function answer(key, value, plain_urls)
  for i = 1, plain_urls and #plain_urls or 0 do
    local fingerprint = plain_urls[i]
    if fingerprint ~= value and gives_page(fingerprint) then return fingerprint end
  end
  if store(key, value, 'hashes', true) then return '' end
  local first = call('HGET', bucket_of(key), key)
  if not plain_urls or (first ~= value and gives_page(first)) then return first end
  store(key, value, 'hashes')
  return ''
end

local answers, logs = {}, {}
for i, entry in ipairs(args.entries) do answers[i] = answer(unpack(entry)) end
for _, seen in ipairs(args.observations) do call('RPUSH', prefix .. 'junk:' .. seen[1], seen[2]) end
for i, log in ipairs(args.logs) do logs[i] = call('LRANGE', prefix .. 'junk:' .. log[1], digits[log[2]], '-1') end
-- Once Redis has been short of memory, add.lua decides what there is room for.
local holds = #args.held > 0 and call('HEXISTS', prefix .. 'counts', 'dropped/redis_full') == 0
for _, candidate in ipairs(holds and args.held or {}) do
  if not look_up(fingerprint_of(candidate[3])) then hold(candidate, 'junk', candidate[5], false) end
end
return reply({answers, logs, holds})
