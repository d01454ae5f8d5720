-- Ends leases. A report on a lease that the worker no longer holds changes nothing.
-- args: worker; reports, each a map of token and, where they apply: outcome (without one the URL
--   is queued again), reason, retry_in, item, score, shelf, barren, record (for the next recrawl).
-- Result: progress().
--include state seen sites queue
local REFUND = 10 -- barren pages that one page with something new makes up for
local leases = prefix .. 'leases:' .. args.worker

local function weigh_family(name, record, barren)
  local family = family_of(record)
  if not family or barren == nil then return end
  if call('HINCRBY', prefix .. 'barren', name .. family, barren and 1 or -REFUND) <= 0 then
    call('HDEL', prefix .. 'barren', name .. family)
  end
end

local function count_score(name, score)
  count('scored')
  if score < rules.relevance_threshold then return end
  count('relevant')
  call('ZINCRBY', prefix .. 'relevant', score * score, name)
end

local function conclude(entry, leased_depth, site, report)
  local name, fingerprint = entry[1], fingerprint_of(entry[3])
  local depth, _, has_item = look_up(fingerprint)
  local status = STATUS[report.outcome]
  if report.item then
    has_item, site.items, state.items = true, site.items + 1, state.items + 1
    if report.score then count_score(name, report.score) end
  end
  state.ended = state.ended + 1
  count('outcome/' .. report.outcome .. (report.reason and '/' .. report.reason or ''))
  weigh_family(name, entry[3], report.barren)
  if report.shelf then call('RPUSH', prefix .. 'shelf:' .. report.shelf, cmsgpack.pack(entry)) end
  if report.outcome == 'failed' and report.shelf ~= 'failed' then
    call('RPUSH', prefix .. 'shelf:failed', cmsgpack.pack(entry))
  end
  if report.record then
    call('ZADD', prefix .. 'fetched', now, cmsgpack.pack({name, entry[2], report.record, entry[4]}))
  end
  if depth < leased_depth and rules.depth_limit > 0 and status <= SKIPPED then
    enqueue(entry, depth, has_item) -- a shorter path turned up while it was being fetched
  else
    mark(fingerprint, depth, status, has_item)
  end
end

for _, report in ipairs(args.reports) do
  local packed = call('HGET', leases, report.token)
  if packed then
    call('HDEL', leases, report.token)
    local entry = cmsgpack.unpack(packed)
    local leased_depth = table.remove(entry)
    local site = site_named(entry[1])
    site.leased, state.leased = site.leased - 1, state.leased - 1
    if report.retry_in then
      entry[3] = with_byte(entry[3], ATTEMPTS, math.min(255, string.byte(entry[3], ATTEMPTS) + 1))
      push_later(entry, report.retry_in)
      count('retries')
    elseif report.outcome then
      conclude(entry, leased_depth, site, report)
    else
      push(entry)
    end
  end
end
return reply(progress())
