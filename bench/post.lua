-- wrk ... -s post.lua URL -- BODY [POOL RUN [PAUSE_MS]]
--
-- Posts the file BODY. With a POOL, each request is new: every @nonce@ in the body becomes a number
-- that no other block of any RUN has, and every @result@ a line drawn from the pool.

local function ever_new(body, pool_path, run)
  local pool, parts, nonces, results, count = {}, {}, {}, {}, 0
  for line in io.lines(pool_path) do pool[#pool + 1] = line end
  for text, mark in (body .. "@end@"):gmatch("(.-)@(%l+)@") do
    parts[#parts + 1] = text
    if mark ~= "end" then
      parts[#parts + 1] = ""
      table.insert(mark == "nonce" and nonces or results, #parts)
    end
  end
  math.randomseed(tonumber(run))
  return function()
    for _, at in ipairs(nonces) do
      count = count + 1
      parts[at] = run .. "-" .. count .. " "
    end
    for _, at in ipairs(results) do parts[at] = pool[math.random(#pool)] end
    return wrk.format(nil, nil, nil, table.concat(parts))
  end
end

function init(args)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.body = assert(io.open(args[1], "rb")):read("*a")
  if args[2] then request = ever_new(wrk.body, args[2], args[3]) end
  if args[4] then delay = function() return tonumber(args[4]) end end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "p99_ms": %f, "refused": %d, "broken": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout))
end
