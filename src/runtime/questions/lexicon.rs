//! The English words for each topic. They are compared by their stems, and none is a name from any cluster.

use crate::tools::Topic::{self, *};

/// Phrases have commas between them. One that lies within a longer one is not counted.
pub const PHRASES: &[(Topic, &str)] = &[
    (Alert, "alert, alarm"),
    (Anomaly, "anomaly, outlier, anomalous"),
    (Cluster, "cluster, opensearch, domain"),
    (Detector, "detector, anomaly detector, anomaly detection, detection job"),
    (Document, "document, doc, record, row, line, entry, event, request, hit, item, log, response, call"),
    (Field, "field, mapping, mappings, schema, column, property, attribute, feature, metric, structure"),
    (Index, "index, indices"),
    (Monitor, "monitor, alerting monitor, alert monitor, alert rule, alerting rule, workflow"),
    (Node, "node, server, machine, host, instance, box"),
    (Replica, "replica, copy, replication, redundancy"),
    (Shard, "shard"),
    (All, "all, every, everything"),
    (Any, "any, anything, is there, are there, exist, do we have, do i have, if not, or not"),
    (Average, "average, avg, mean, typical"),
    (Count, "how many, count, number, number of, num, tally, how often"),
    (Distinct, "distinct, unique, different"),
    (Each, "each, per, by, breakdown, break down, broken down, split, distribution, group, compare"),
    (
        Fix,
        "fix, repair, resolve it, resolve this, remedy, solve, solution, recover, unblock, undo, lift, clear, get back, \
           rid, should i do, should we do, do i do, do we do, can i do, to do, to change, command, next step, back to, make it, \
           make the",
    ),
    (
        Frequency,
        "most, more, least, less, fewest, fewer, top, noisiest, loudest, quietest, busiest, common, commonest, \
                 frequent, frequently, often, popular, rarest, majority, highest number, largest number, lowest number",
    ),
    (
        Least,
        "least, less, fewest, fewer, lowest, smallest, min, minimum, cheapest, fastest, quickest, shortest, rarest, \
             youngest, quietest, lowest number",
    ),
    (Median, "median"),
    (
        Most,
        "most, more, top, highest, largest, biggest, max, maximum, worst, noisiest, loudest, busiest, peak, greatest, \
            slowest, longest, heaviest, strongest, commonest, majority, fullest, priciest, highest number, largest number",
    ),
    (Name, "name, called"),
    (Newest, "newest, latest, most recent, most recently, last"),
    (Oldest, "oldest, earliest, first, eldest"),
    (Share, "percent, percentage, %, fraction, proportion, ratio, rate, share of"),
    (Sum, "sum, add up, summed"),
    (
        Total,
        "total, overall, altogether, combined, in all, all time, ever, any state, any date, any time, so far",
    ),
    (When, "when, what time, since when, how long ago"),
    (Which, "which, what, who, where, list, show, tell, give, describe"),
    (Why, "why, cause, reason, how come, explain"),
    (Acknowledged, "acknowledged, ack, acked"),
    (Active, "active, firing, open, ongoing, outstanding, unresolved, unacknowledged, unacked, going off"),
    (Block, "block, read only, readonly, locked, reject, refuse, forbidden, denied, exception"),
    (Closed, "closed"),
    (Completed, "completed, resolved, closed, finished, cleared, recovered, ended"),
    (Deleted, "deleted, removed"),
    (
        Disabled,
        "disabled, off, stopped, paused, inactive, down, dead, died, muted, deactivated, halted, not active",
    ),
    (Enabled, "enabled, running, turned on, switched on, alive, up and running"),
    (Failure, "fail, failure, error, broken, broke, crash, fatal"),
    (Fired, "fired, triggered, raised, went off, gone off, paging"),
    (Green, "green"),
    (Health, "health, healthy, ok, okay, fine, alright, good, well, working, colour, color, stable, doing"),
    (
        Problem,
        "problem, wrong, issue, trouble, going on, happening, happened, matter, unhealthy, degraded, worry, \
               attention, affected, outage, triage, diagnose, bad",
    ),
    (Red, "red"),
    (State, "state, status"),
    (Unassigned, "unassigned, unallocated, assign, allocate, allocation, stuck, missing"),
    (Yellow, "yellow"),
    (Address, "ip, ip address, cidr, subnet, ipv"),
    (Confidence, "confidence, confident"),
    (Cpu, "cpu, processor, load, busy"),
    (Data, "data"),
    (Disk, "disk, storage, space, watermark"),
    (
        Duration,
        "slow, slower, slowest, fast, faster, fastest, quickest, latency, duration, took, take, taking, ms, \
                millis, millisecond, elapsed, response time, request time, longer, longest, how long",
    ),
    (Grade, "grade, score"),
    (Heap, "heap, memory, ram, jvm heap, jvm memory, java heap"),
    (Java, "java, jdk, jvm, java version, jdk version, jvm version, version of java"),
    (Manager, "manager, master, leader, cluster manager, elected"),
    (Message, "message, say, said, error message, look like, example, sample"),
    (Primary, "primary"),
    (Role, "role"),
    (Schedule, "schedule, interval, how often, how frequently, frequency"),
    (Severity, "severity, sev, priority, severe, serious, urgent"),
    (Size, "size, big, large, bytes, kb, mb, gb, how much, take up, taking up"),
    (
        Source,
        "watch, read from, reading from, query, source, look at, looking at, point at, pointed at, run against, \
              run on, track, measure, cover",
    ),
    (Trigger, "trigger, condition, threshold"),
    (Type, "type, datatype, data type, mapped, mapped as, kind, stored as"),
    (Uptime, "uptime, been up, up for, been running, restarted, last restart, rebooted"),
    (Value, "value, worth, revenue, money, cost, price, expensive, spend, spent, actual, expected, reach"),
    (Version, "version, release, opensearch version, version of opensearch, build"),
    (
        Write,
        "write, insert, ingest, ingestion, indexing, bulk, update, writable, writeable, save, index into",
    ),
    (Boolean, "boolean, bool"),
    (Date, "date, timestamp, time field, datetime, date histogram"),
    (Keyword, "keyword"),
    (Numeric, "numeric, numerical, number field, numbers"),
    (Text, "text, full text, analyzed, analysed"),
    (Comparison, "than, above, below, under, between, exceed, higher, lower, greater, >, <, >=, <="),
    (
        Moment,
        "yesterday, today, tonight, overnight, night, morning, afternoon, evening, midnight, noon, ago, weekend, minute, \
              hour, day, week, month, year, monday, tuesday, wednesday, thursday, friday, saturday, sunday, january, february, \
              march, april, june, july, august, september, october, november, december, before, after, since, during, until",
    ),
    (
        Negation,
        "not, no, non, never, without, except, excluding, other than, apart from, outside, isnt, arent, wasnt, \
                werent, hasnt, havent, doesnt, dont, didnt, cant, cannot, wont, !=",
    ),
    (Now, "now, currently, current, at the moment, at present, still, atm"),
];

/// What a topic becomes after a negation, as in "not running".
pub const OPPOSITES: [(Topic, Topic); 4] =
    [(Enabled, Disabled), (Disabled, Enabled), (Health, Problem), (Green, Problem)];

/// These say how something is asked, and not what it is about.
pub const FORMS: [Topic; 10] = [All, Any, Cluster, Count, Each, Name, Now, Total, Which, Why];

/// These are the kinds of thing that "how many" and "which" can ask for.
pub const THINGS: [Topic; 11] =
    [Alert, Anomaly, Cluster, Detector, Document, Field, Index, Monitor, Node, Replica, Shard];

/// A finding is about the question if both mention one of these.
pub const SYMPTOMS: [Topic; 11] =
    [Block, Cpu, Disk, Duration, Heap, Node, Primary, Replica, Shard, Unassigned, Write];

/// A clause that has one of these asks something.
pub const QUESTION_WORDS: &str = "how what whats which why when where who whos wheres hows";

/// So does a clause that starts with one of these.
pub const OPENERS: &str = "is are was were do does did has have can could should will would any anything list show count give tell check \
     find get need describe explain break compare";

/// A clause that starts with one of these is an order to change something.
pub const ORDERS: &str = "delete drop remove create restart reboot acknowledge ack disable enable stop start close \
                          set increase decrease reindex mute silence kill rename add";

/// These refer to what an earlier clause has named.
pub const PRONOUNS: &str = "it its they them their those these one ones then";

/// These words narrow nothing, wherever they stand.
pub const FILLERS: &str = "a an the this that these those it its they them their there here i im ive id me my we us our you your he she \
     is are was were be been being am do does did done has have had having can could should will would may might must \
     of in on at to for from with within into onto over across about as and or but so if then also too either both plus vs \
     versus whether how much many some such same other others another else one ones only just even very really actually \
     exactly exact roughly approximately about around please pls plz thanks thank hi hello hey quick quickly question \
     right already yet again up out back get got getting go going went come came coming see seen seeing look check know \
     need want like let find found hold held contain include including keep kept sit sitting live use used make made run \
     configured defined set setup stored saved recorded registered logged indexed detected reported flagged generated \
     produced created caught placed received listed present available marked based located belong started began \
     anyone someone somebody anybody thing things stuff times time level system production prod environment situation deal \
     overview summary detail details info information whole entire full past recent recently lately new usage utilization \
     utilisation left free remaining regardless combined together";

pub fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}
