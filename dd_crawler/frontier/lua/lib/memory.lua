-- How near Redis is to its memory limit. From MEMORY_SHORT the queues stop growing: a better link
-- takes the place of the poorest. From MEMORY_CRITICAL they shrink, by BLOCK in each call.
local MEMORY_SHORT, MEMORY_CRITICAL, BLOCK = 0.7, 0.8, 50
local SHORT_QUEUE = 500 -- a queue this short is not what fills Redis, and lets the crawl go on

-- args.memory_used is the share of maxmemory that is in use, from frontier/pressure.py.
local pressure = state.queued >= SHORT_QUEUE and args.memory_used or 0
