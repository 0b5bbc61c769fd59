//! Keeps each stored password with the server that it was given for, while addresses change. The
//! page cannot send one back, since it never gets one.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::config::{Address, Secret, Table};

/// Completes `request`, a change to the keys in `current`. The key `password` belongs to the server
/// at the first of `addresses`; a second address can have a login of its own inside it.
pub(super) fn carry_over(addresses: &[&str], current: &Value, request: &mut Table) {
    let stored = |key: &str| address(&current[key]);
    let typed = |request: &Table, key: &str| address(request.get(key)?);
    let (main, second) = (addresses[0], addresses.get(1).copied());
    let (old_main, new_main) = (stored(main), typed(request, main));
    let is_given = request.contains_key("password");

    // A new path on the same server.
    let is_taken_out = request.get("password").is_some_and(Value::is_null);
    for key in addresses.iter().filter(|_| !is_taken_out) {
        let mut known = addresses.iter().filter_map(|key| stored(key));
        if let Some(new) = typed(request, key).filter(|new| new.username.is_none())
            && let Some(old) = known.find(|old| old.username.is_some() && old.is_on_server_of(&new))
        {
            request[*key] = with_login(&new, old.username.as_deref(), old.password.as_ref());
        }
    }

    let has_no_own = |address: &Address| address.password.is_none();
    let old_second = second.and_then(stored).filter(has_no_own);
    let is_trusted =
        |new: &Address| (old_main.iter().chain(&old_second)).any(|old| old.is_on_server_of(new));
    let keeps_password = (new_main.as_ref()).is_none_or(|new| has_no_own(new) && is_trusted(new));
    if !keeps_password {
        request.entry("password").or_insert(Value::Null);
    }

    let Some(key) = second else { return };
    let next = match request.get(key) {
        Some(value) => address(value),
        None => stored(key),
    };
    let next_main = new_main.as_ref().or(old_main.as_ref());
    let is_apart = |next: &Address| !next_main.is_some_and(|main| main.is_on_server_of(next));
    let Some(next) = next.filter(has_no_own).filter(is_apart) else {
        return;
    };
    let inside = old_main.as_ref().filter(|old| old.is_on_server_of(&next));
    let password = (current["password"].as_str().map(Secret::new))
        .or(inside.and_then(|old| old.password.clone()));
    let has_password = password.is_some() || !current["password-file"].is_null();
    if !is_trusted(&next) && has_password && keeps_password && !is_given {
        // An empty login of its own keeps the stored one from it.
        request.insert(key.to_owned(), with_login(&next, None, None));
    } else if is_trusted(&next) && !keeps_password && password.is_some() {
        let username =
            (current["username"].as_str()).or(inside.unwrap_or(&next).username.as_deref());
        let address = with_login(&next, username, password.as_ref());
        request.insert(key.to_owned(), address);
    }
}

/// The same for a notifier, which has one of `addresses`, and a `token` for that server.
pub(super) fn carry_token_over(addresses: &[&str], current: &Value, request: &mut Table) {
    let Some(new) = addresses.iter().find_map(|key| address(request.get(*key)?)) else {
        return;
    };
    let mut old = addresses.iter().filter_map(|key| address(&current[key]));
    let is_apart = !old.any(|old| old.is_on_server_of(&new));
    for key in addresses.iter().chain(is_apart.then_some(&"token")) {
        request.entry(*key).or_insert(Value::Null);
    }
}

pub(super) fn address(value: &Value) -> Option<Address> {
    value.as_str()?.to_owned().try_into().ok()
}

fn with_login(address: &Address, username: Option<&str>, password: Option<&Secret>) -> Value {
    let [username, password] = [username, password.map(Secret::expose)]
        .map(|part| utf8_percent_encode(part.unwrap_or_default(), NON_ALPHANUMERIC));
    // The last bare one would be taken for the end of the login.
    let place = address.url[url::Position::BeforeHost..].replace('@', "%40");
    format!("{}://{username}:{password}@{place}", address.url.scheme()).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::config::{Config, Location, Name};
    use crate::saved::{Edit, save};

    /// The passwords that go to `uri` and to `record-uri` after these saves.
    fn passwords(saves: &[&serde_json::Value]) -> [String; 2] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        std::fs::write(&path, "state-dir = '.'").unwrap();
        let mut config = Config::load(&path).unwrap();
        for keys in saves {
            let keys = keys.as_object().unwrap().clone();
            config = save(
                &config,
                &Edit::Camera(Name::fixed("yard"), keys),
                None,
                &|_, _| false,
            )
            .unwrap();
        }
        let camera = &config.cameras["yard"];
        [&camera.uri, &camera.record_uri].map(|location| match location {
            Some(Location::Network(address)) => (address.password.as_ref())
                .map_or("", |it| it.expose())
                .to_owned(),
            _ => "no address".to_owned(),
        })
    }

    #[test]
    fn each_server_keeps_its_password_and_gets_no_other() {
        let (sub, main) = ("rtsp://cam.invalid/sub", "rtsp://cam.invalid/main");
        let in_keys =
            json!({"uri": sub, "record-uri": main, "username": "me", "password": "p@ss/"});
        let in_address = json!({"uri": "rtsp://me:p@ss/@cam.invalid/sub", "record-uri": main});
        for first in [&in_keys, &in_address] {
            for (change, wanted) in [
                (json!({}), ["p@ss/", "p@ss/"]),
                (
                    json!({"uri": "rtsp://cam.invalid/other"}),
                    ["p@ss/", "p@ss/"],
                ),
                (
                    json!({"uri": "rtsp://me:new@cam.invalid/sub"}),
                    ["new", "new"],
                ),
                (json!({"password": "new"}), ["new", "new"]),
                (
                    json!({"record-uri": "rtsp://you:own@nvr.invalid/1"}),
                    ["p@ss/", "own"],
                ),
                (json!({"record-uri": "rtsp://nvr.invalid/1"}), ["p@ss/", ""]),
                (json!({"uri": "rtsp://nvr.invalid/1"}), ["", "p@ss/"]),
                (
                    json!({"uri": "rtsp://nvr.invalid/1", "password": "new"}),
                    ["new", "p@ss/"],
                ),
            ] {
                assert_eq!(passwords(&[first, &change]), wanted, "{first} {change}");
            }
            let by_stages = ["record-uri", "uri"].map(|key| json!({key: "rtsp://nvr.invalid/1"}));
            assert_eq!(passwords(&[first, &by_stages[0], &by_stages[1]]), ["", ""]);
        }
    }
}
