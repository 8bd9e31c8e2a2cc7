//! A request for every data command. One that removes something is paired with one that puts it back.
//!
//! `{k}` is a key's number and `{e}` an element's, the same throughout a request. `{n}` is another key's.

pub struct Family {
    /// Run for each element of each key, or for each key if it has no `{e}`.
    pub fill: &'static [&'static str],
    /// One request a line. Its first word names it.
    pub requests: &'static str,
}

#[rustfmt::skip]
pub const FAMILIES: &[Family] = &[
    Family { fill: &["SET s:{k} {value}; SET t:{k} {value}; SET c:{k} 1; SET w:{k} the-quick-brown-fox-{k}"], requests: "
        GET s:{k}
        SET s:{k} {value}
        SETEX t:{k} 9000 {value}
        PSETEX t:{k} 9000000 {value}
        SETNX s:{k} {value}
        GETSET s:{k} {value}
        GETEX t:{k} EX 9000
        GETDEL s:{k}; SET s:{k} {value}
        DELEX s:{k} IFNE other; SET s:{k} {value}
        DIGEST s:{k}
        GETRANGE s:{k} 2 -3
        SUBSTR s:{k} 2 -3
        SETRANGE s:{k} 4 abcd
        APPEND s:{k} abcd; SET s:{k} {value}
        STRLEN s:{k}
        MGET s:{n} s:{n} s:{n} s:{n}
        MSET s:{n} {value} s:{n} {value} s:{n} {value} s:{n} {value}
        MSETNX s:{n} {value} s:{n} {value}
        MSETEX 2 t:{n} {value} t:{n} {value} EX 9000
        INCR c:{k}
        DECR c:{k}
        INCRBY c:{k} 7
        DECRBY c:{k} 7
        INCREX c:{k} BYINT 7 EX 9000
        INCRBYFLOAT f:{k} 1.25
        LCS w:{n} w:{n}
        GETBIT s:{k} 77
        SETBIT s:{k} 77 1; SETBIT s:{k} 77 0
        BITCOUNT s:{k}
        BITPOS s:{k} 1
        BITOP XOR d:{k} s:{n} s:{n}
        BITFIELD s:{k} INCRBY u8 16 1 GET u4 0
        BITFIELD_RO s:{k} GET u8 16" },
    Family { fill: &["SET s:{k} {value}; SET t:{k} {value} EX 9000"], requests: "
        EXISTS s:{k}
        TYPE s:{k}
        TOUCH s:{k}
        DEL s:{k}; SET s:{k} {value}
        UNLINK s:{k}; SET s:{k} {value}
        EXPIRE t:{k} 9000
        PEXPIRE t:{k} 9000000
        EXPIREAT t:{k} 4000000000
        PEXPIREAT t:{k} 4000000000000
        TTL t:{k}
        PTTL t:{k}
        EXPIRETIME t:{k}
        PEXPIRETIME t:{k}
        PERSIST t:{k}; EXPIRE t:{k} 9000
        RENAME s:{k} d:{k}; RENAME d:{k} s:{k}
        RENAMENX s:{k} d:{k}; RENAMENX d:{k} s:{k}
        COPY s:{k} u:{k} REPLACE
        MOVE s:{k} 1; SELECT 1; MOVE s:{k} 0; SELECT 0
        DUMP s:{k}
        OBJECT ENCODING s:{k}
        RANDOMKEY
        SCAN 0 COUNT 20
        KEYS nothing:*
        DBSIZE
        SWAPDB 2 3" },
    Family { fill: &["HSET h:{k} f:{e} {value}; HSET t:{k} f:{e} {value}; HSET c:{k} f:{e} 1"], requests: "
        HGET h:{k} f:{e}
        HSET h:{k} f:{e} {value}
        HMSET h:{k} f:{e} {value}
        HSETNX h:{k} f:{e} {value}
        HMGET h:{k} f:{e} f:000000000001 missing
        HDEL h:{k} f:{e}; HSET h:{k} f:{e} {value}
        HGETDEL h:{k} FIELDS 1 f:{e}; HSET h:{k} f:{e} {value}
        HEXISTS h:{k} f:{e}
        HSTRLEN h:{k} f:{e}
        HLEN h:{k}
        HKEYS h:{k}
        HVALS h:{k}
        HGETALL h:{k}
        HRANDFIELD h:{k} 3 WITHVALUES
        HSCAN h:{k} 0 COUNT 20
        HINCRBY c:{k} f:{e} 7
        HINCRBYFLOAT c:{k} f:{e} 1.25
        HSETEX t:{k} EX 9000 FIELDS 1 f:{e} {value}
        HGETEX t:{k} EX 9000 FIELDS 1 f:{e}
        HEXPIRE t:{k} 9000 FIELDS 1 f:{e}
        HPEXPIRE t:{k} 9000000 FIELDS 1 f:{e}
        HEXPIREAT t:{k} 4000000000 FIELDS 1 f:{e}
        HPEXPIREAT t:{k} 4000000000000 FIELDS 1 f:{e}
        HTTL t:{k} FIELDS 1 f:{e}
        HPTTL t:{k} FIELDS 1 f:{e}
        HEXPIRETIME t:{k} FIELDS 1 f:{e}
        HPEXPIRETIME t:{k} FIELDS 1 f:{e}
        HPERSIST t:{k} FIELDS 1 f:{e}; HEXPIRE t:{k} 9000 FIELDS 1 f:{e}" },
    Family { fill: &["RPUSH l:{k} {value}; RPUSH m:{k} m:{e}; RPUSH n:{k} 1{e}"], requests: "
        LPUSH l:{k} {value}; LPOP l:{k}
        RPUSH l:{k} {value}; RPOP l:{k}
        LPUSHX l:{k} {value}; RPOP l:{k}
        RPUSHX l:{k} {value}; LPOP l:{k}
        LMPOP 1 l:{k} LEFT; RPUSH l:{k} {value}
        BLPOP l:{k} 1; RPUSH l:{k} {value}
        BRPOP l:{k} 1; LPUSH l:{k} {value}
        BLMPOP 1 1 l:{k} LEFT; RPUSH l:{k} {value}
        LMOVE l:{k} l:{k} LEFT RIGHT
        BLMOVE l:{k} l:{k} LEFT RIGHT 1
        RPOPLPUSH l:{k} l:{k}
        BRPOPLPUSH l:{k} l:{k} 1
        LLEN l:{k}
        LINDEX l:{k} 5
        LSET l:{k} 5 {value}
        LRANGE l:{k} 0 -1
        LTRIM l:{k} 1 -1; RPUSH l:{k} {value}
        LPOS m:{k} m:{e}
        LINSERT m:{k} BEFORE m:{e} new; LREM m:{k} 1 new
        LREM m:{k} 1 m:{e}; RPUSH m:{k} m:{e}
        SORT n:{k} DESC
        SORT_RO m:{k} ALPHA LIMIT 0 5" },
    Family { fill: &["SADD s:{k} m:{e}; SADD o:{k} m:{e} o:{e}"], requests: "
        SADD s:{k} m:{e}
        SREM s:{k} m:{e}; SADD s:{k} m:{e}
        SISMEMBER s:{k} m:{e}
        SMISMEMBER s:{k} m:{e} m:000000000001 missing
        SCARD s:{k}
        SMEMBERS s:{k}
        SRANDMEMBER s:{k} 3
        SSCAN s:{k} 0 COUNT 20
        SMOVE o:{k} s:{k} o:{e}; SMOVE s:{k} o:{k} o:{e}
        SINTER s:{k} o:{n}
        SINTERCARD 2 s:{k} o:{n}
        SINTERSTORE d:{k} s:{k} o:{n}
        SUNION s:{k} o:{n}
        SUNIONSTORE d:{k} s:{k} o:{n}
        SDIFF o:{k} s:{n}
        SDIFFSTORE d:{k} o:{k} s:{n}
        SPOP s:{k}; SADD s:{k} new:{n}:{e}:{n}" },
    Family { fill: &["ZADD z:{k} {e} m:{e}; ZADD o:{k} {e} m:{e} {e} o:{e}; ZADD x:{k} 0 m:{e}"], requests: "
        ZSCORE z:{k} m:{e}
        ZMSCORE z:{k} m:{e} m:000000000001 missing
        ZCARD z:{k}
        ZRANK z:{k} m:{e}
        ZREVRANK z:{k} m:{e}
        ZCOUNT z:{k} {e} +inf
        ZLEXCOUNT x:{k} [m:{e} +
        ZRANGE z:{k} 0 -1 WITHSCORES
        ZREVRANGE z:{k} 0 9
        ZRANGEBYSCORE z:{k} {e} +inf LIMIT 0 10
        ZREVRANGEBYSCORE z:{k} {e} -inf LIMIT 0 10
        ZRANGEBYLEX x:{k} [m:{e} + LIMIT 0 10
        ZREVRANGEBYLEX x:{k} [m:{e} - LIMIT 0 10
        ZRANGESTORE d:{k} z:{k} 0 -1
        ZRANDMEMBER z:{k} 3
        ZSCAN z:{k} 0 COUNT 20
        ZINTER 2 z:{k} o:{n}
        ZINTERCARD 2 z:{k} o:{n}
        ZINTERSTORE d:{k} 2 z:{k} o:{n}
        ZUNION 2 z:{k} o:{n}
        ZUNIONSTORE d:{k} 2 z:{k} o:{n}
        ZDIFF 2 o:{k} z:{n}
        ZDIFFSTORE d:{k} 2 o:{k} z:{n}
        ZREM z:{k} m:{e}; ZADD z:{k} {e} m:{e}
        ZREMRANGEBYSCORE z:{k} {e} {e}; ZADD z:{k} {e} m:{e}
        ZREMRANGEBYLEX x:{k} [m:{e} [m:{e}; ZADD x:{k} 0 m:{e}
        ZREMRANGEBYRANK z:{k} 0 0; ZADD z:{k} -1 first
        ZPOPMIN z:{k}; ZADD z:{k} -1 first
        ZPOPMAX z:{k}; ZADD z:{k} 1e9 last
        ZMPOP 1 z:{k} MIN; ZADD z:{k} -1 first
        BZPOPMIN z:{k} 1; ZADD z:{k} -1 first
        BZPOPMAX z:{k} 1; ZADD z:{k} 1e9 last
        BZMPOP 1 1 z:{k} MIN; ZADD z:{k} -1 first
        ZADD z:{k} {n} m:{e}
        ZINCRBY z:{k} 1.5 m:{e}" },
    Family { fill: &["PFADD p:{k} {k}:{e}; GEOADD g:{k} 2.{r} 48.{r} m:{e}"], requests: "
        PFADD p:{k} {k}:{e}
        PFCOUNT p:{k} p:{n}
        PFMERGE d:{k} p:{k}
        GEOADD g:{k} 2.{r} 48.{r} m:{e}
        GEOPOS g:{k} m:{e}
        GEOHASH g:{k} m:{e}
        GEODIST g:{k} m:{e} m:000000000001
        GEOSEARCH g:{k} FROMMEMBER m:{e} BYBOX 20 20 km ASC COUNT 10
        GEOSEARCHSTORE s:{k} g:{k} FROMMEMBER m:{e} BYRADIUS 10 km
        GEORADIUS g:{k} 2.5 48.5 10 km WITHDIST
        GEORADIUS_RO g:{k} 2.5 48.5 10 km
        GEORADIUSBYMEMBER g:{k} m:{e} 10 km WITHCOORD
        GEORADIUSBYMEMBER_RO g:{k} m:{e} 10 km" },
    Family {
        fill: &["XADD x:{k} {e}-1 f {value}", "XGROUP CREATE x:{k} g 0; XREADGROUP GROUP g a STREAMS x:{k} >; XGROUP CREATE q:{k} g $ MKSTREAM"],
        requests: "
        XLEN x:{k}
        XRANGE x:{k} {e} + COUNT 10
        XREVRANGE x:{k} + - COUNT 10
        XREAD COUNT 10 STREAMS x:{k} {e}
        XINFO STREAM x:{k}
        XPENDING x:{k} g - + 10
        XCLAIM x:{k} g b 0 {e}-1
        XAUTOCLAIM x:{k} g a 0 {e} COUNT 5
        XNACK x:{k} g FAIL IDS 1 {e}-1; XCLAIM x:{k} g a 0 {e}-1 JUSTID
        XACK x:{k} g {e}-1; XCLAIM x:{k} g a 0 {e}-1 FORCE JUSTID
        XGROUP CREATECONSUMER x:{k} g c; XGROUP DELCONSUMER x:{k} g c
        XCFGSET x:{k} IDMP-DURATION 50
        XIDMPRECORD x:{k} p {e} {e}-1
        XSETID x:{k} 9999999-1
        XREADGROUP GROUP g a NOACK STREAMS q:{k} >; XADD q:{k} MAXLEN 10 * f {value}
        XDEL d:{k} 1-1; DEL d:{k}; XADD d:{k} 1-1 f {value}
        XDELEX d:{k} IDS 1 1-1; DEL d:{k}; XADD d:{k} 1-1 f {value}
        XACKDEL x:{k} g ACKED IDS 1 {e}-2
        XTRIM x:{k} MAXLEN 10; XADD x:{k} * f {value}
        XADD x:{k} MAXLEN ~ 1000 * f {value}" },
    Family { fill: &["ARINSERT a:{k} {value}; ARINSERT n:{k} 1{e}"], requests: "
        ARGET a:{k} 5
        ARMGET a:{k} 1 5 9
        ARSET a:{k} 5 {value}
        ARMSET a:{k} 1 {value} 5 {value}
        ARLEN a:{k}
        ARCOUNT a:{k}
        ARNEXT a:{k}
        ARINFO a:{k}
        ARGETRANGE a:{k} 0 9
        ARSCAN a:{k} 0 9999
        ARLASTITEMS a:{k} 5
        ARGREP n:{k} 0 9999 EXACT 1{e}
        AROP n:{k} 0 9999 SUM
        ARDEL a:{k} 5; ARSET a:{k} 5 {value}
        ARDELRANGE a:{k} 4 5; ARSET a:{k} 4 {value} {value}
        ARSEEK a:{k} 5; ARINSERT a:{k} {value}
        ARRING r:{k} 10 {value}" },
];
