//! Two hours of the shop's request log, one line every ten seconds.

use serde_json::{Value, json};

use super::MINUTE;
use super::indexes::LOGS;

pub fn documents(now: i64) -> Vec<Value> {
    let line = |n: i64| {
        let time = now - 120 * MINUTE + n * 10_000;
        let service = ["checkout", "search", "catalog"][n as usize % 3];
        let failing = time > now - 38 * MINUTE && service == "checkout" && n % 2 == 0;
        let (level, status, took, message) = match failing {
            true => (
                "ERROR",
                503,
                2000 + n % 700,
                format!("order {} not saved: db-2 has no space left on device", 48_000 + n),
            ),
            false => {
                ("INFO", 200, 40 + n * 7 % 160, format!("GET /{service}/{} served", 1000 + n * 37 % 900))
            }
        };
        json!({"_index": LOGS, "_id": format!("line-{n}"), "_source": {
            "@timestamp": time, "service": service, "host": format!("web-{}", n % 4 + 1),
            "level": level, "status": status, "took_ms": took, "message": message,
        }})
    };
    (0..720).map(line).collect()
}
