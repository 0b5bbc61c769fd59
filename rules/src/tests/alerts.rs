//! What is counted without an alert.

use super::*;
use crate::Effect::{CountOnly, HistoryOnly, OccupancyOnly, Sent};

const LEFT: (f32, f32) = (0.1, 0.8);
const IN_PORCH: (f32, f32) = (0.4, 0.8);
const RIGHT: (f32, f32) = (0.9, 0.8);

fn effects(decisions: &[Decision], kind: Kind) -> Vec<Effect> {
    let of_kind = decisions.iter().filter(|decision| decision.kind == kind);
    of_kind.map(|decision| decision.effect).collect()
}

#[test]
fn the_other_direction_is_counted_under_its_name() {
    let mut camera = porch_and_gate();
    camera["lines"]["gate"]["direction"] = json!("right_to_left");
    camera["lines"]["gate"]["direction-names"] = json!(["in", "out"]);
    camera["lines"]["gate"]["cooldown"] = json!("1m");
    let found = walk(&mut rules(camera), &[LEFT, RIGHT, LEFT]);
    assert_eq!(effects(&found, LineCross), [CountOnly, Sent]);
    let names = found
        .into_iter()
        .filter_map(|found| found.details.direction_name);
    assert_eq!(Vec::from_iter(names), ["in", "out"]);
}

#[test]
fn a_cooldown_runs_from_the_latest_alert_of_its_type_and_place() {
    let mut camera = porch_and_gate();
    camera["lines"]["gate"]["cooldown"] = json!("3s");
    let path = [LEFT, RIGHT, IN_PORCH, RIGHT, IN_PORCH, RIGHT];
    let found = walk(&mut rules(camera), &path);
    let crossings = [Sent, HistoryOnly, HistoryOnly, Sent, HistoryOnly];
    assert_eq!(effects(&found, LineCross), crossings);
    assert_eq!(effects(&found, ZoneEnter), [Sent; 2]);
}

#[test]
fn a_short_stay_is_no_entry_and_a_long_one_alerts_once() {
    let mut camera = porch();
    camera["zones"]["porch"]["min-stay"] = json!("2s");
    let short = walk(&mut rules(camera.clone()), &[IN_PORCH, IN_PORCH, LEFT]);
    assert_eq!(effects(&short, ZoneEnter), [OccupancyOnly]);
    assert_eq!(effects(&short, ZoneExit), [OccupancyOnly]);

    let long = walk(
        &mut rules(camera),
        &[IN_PORCH, IN_PORCH, IN_PORCH, IN_PORCH, LEFT],
    );
    assert_eq!(effects(&long, ZoneEnter), [OccupancyOnly, Sent]);
    assert_eq!(effects(&long, Loiter), [Sent]);
    assert_eq!(effects(&long, ZoneExit), [Sent]);
}

#[test]
fn an_alert_needs_the_hours_of_both_camera_and_line_and_its_end_needs_neither() {
    let mut camera = porch_and_gate();
    camera["active"] = json!(["08:00-18:00"]);
    camera["lines"]["gate"]["active"] = json!(["Mon 12:00-20:00"]);
    let mut rules = rules(camera);
    let mut alerts_at = |hour, point| {
        let monday = jiff::civil::date(2024, 1, 1).at(hour, 0, 0, 0);
        let mut now = moment(0.0);
        now.conditions.local_time = Some(monday);
        let mut found = rules.update(now, &[from_the_spot(standing_at(point))]);
        let count = kinds(&found).len();
        found.retain(|decision| decision.effect == Sent);
        (count, kinds(&found))
    };
    assert_eq!(alerts_at(7, IN_PORCH), (3, vec![]));
    assert_eq!(alerts_at(9, RIGHT), (2, vec![]));
    assert_eq!(alerts_at(13, IN_PORCH), (2, vec![LineCross, ZoneEnter]));
    assert_eq!(alerts_at(19, RIGHT), (2, vec![ZoneExit]));
    assert!(
        rules
            .close()
            .iter()
            .all(|end| end.effect == CountOnly || end.kind == VisitEnd)
    );
}

#[test]
fn a_disarmed_camera_counts_and_starts_no_cooldown_and_no_clip() {
    let mut camera = porch_and_gate();
    camera["cooldown"] = json!("10m");
    camera["lines"]["gate"]["cooldown"] = json!("10m");
    let mut rules = rules(camera);
    let mut step = |seconds, point, is_disarmed| {
        let mut now = moment(seconds);
        now.conditions.is_disarmed = is_disarmed;
        rules.update(now, &[from_the_spot(standing_at(point))])
    };
    let owner = [step(0.0, LEFT, true), step(1.0, RIGHT, true)].concat();
    assert_eq!(effects(&owner, LineCross), [CountOnly]);
    assert!(
        owner
            .iter()
            .all(|it| it.effect == CountOnly && !it.is_alert())
    );
    let intruder = step(2.0, LEFT, false);
    assert_eq!(effects(&intruder, LineCross), [Sent]);
    assert!(intruder[1].is_alert());
    assert!(
        rules
            .close()
            .iter()
            .all(|end| end.effect == CountOnly || end.kind == VisitEnd)
    );
}

#[test]
fn a_new_name_keeps_the_cooldown_and_the_stay_and_a_new_id_does_not() {
    let mut camera = porch_and_gate();
    camera["lines"]["gate"]["cooldown"] = json!("1m");
    for (id, crossing) in [("gate", HistoryOnly), ("another", Sent)] {
        let mut rules = rules(camera.clone());
        walk(&mut rules, &[RIGHT, IN_PORCH]);
        let mut drawing = camera.clone();
        drawing["lines"] = json!({"door": camera["lines"]["gate"]});
        drawing["lines"]["door"]["id"] = json!(id);
        drawing["zones"] = json!({"step": camera["zones"]["porch"]});
        drawing["zones"]["step"]["id"] = json!("porch");
        assert_eq!(rules.redraw(serde_json::from_value(drawing).unwrap()), []);
        let mut found = walk(&mut rules, &[IN_PORCH, RIGHT]);
        found.retain(|it| !it.kind.is_visit());
        assert_eq!(effects(&found, LineCross), [crossing]);
        assert_eq!(found[0].details.line.as_deref(), Some("door"));
        assert_eq!(found[0].place.as_deref(), Some(id));
        assert_eq!(found[1].details.zone.as_deref(), Some("porch"));
    }
}
