//! Ninety simulated days of forty syncs and a chain of four, through the agent's judgement and the shipped rules.
//!
//! `cargo test --test real replay -- --nocapture` prints the figures in docs/testing.md. `REPLAY_SEED` picks another
//! history.

mod incidents;
mod jobs;
mod promtool;
mod scrapes;
mod world;

use std::collections::BTreeMap;

use incidents::Kind;
use loadwatch::health::Alert;
use promtool::Firing;
use scrapes::Scrape;
use world::{DAYS, Host, Story};

#[derive(Debug, Default)]
struct Score {
    incidents: BTreeMap<Kind, usize>,
    /// Failures that an incident upstream has caused. An alert for one is a false one.
    knock_ons: usize,
    missed: Vec<String>,
    repeated: Vec<String>,
    false_pages: Vec<String>,
    false_mails: Vec<String>,
    /// Moments at which the status page and the alerts differ.
    disagreements: Vec<String>,
}

#[test]
fn every_incident_alerts_once_and_little_else_does() {
    let hosts = world::hosts(crate::support::setting("REPLAY_SEED", 1));
    let scrapes: Vec<_> = hosts.iter().flat_map(scrapes::play).collect();
    let alerts = promtool::evaluate(&scrapes);

    let mut score = Score::default();
    let stories = || hosts.iter().flat_map(|host| host.stories.iter().map(move |story| (host, story)));
    for (((host, story), scrapes), alerts) in stories().zip(&scrapes).zip(&alerts) {
        score.judge_incidents(story, scrapes, alerts);
        score.judge_other_alerts(host, story, scrapes, alerts);
        score.judge_status(story, scrapes, alerts);
    }
    let runs = stories().flat_map(|(_, story)| story.runs()).count();
    let incidents: usize = score.incidents.values().sum();
    println!("{runs} runs, {} scrapes, {incidents} incidents\n{score:#?}", scrapes.iter().map(Vec::len).sum::<usize>());

    assert!(score.incidents.len() == 10 && score.incidents.values().all(|count| *count >= 15) && score.knock_ons >= 15);
    assert!(score.missed.is_empty() && score.repeated.is_empty() && score.disagreements.is_empty());
    assert!(score.false_pages.is_empty() && score.false_mails.len() <= DAYS as usize / 30);
}

impl Score {
    fn judge_incidents(&mut self, story: &Story, scrapes: &[Scrape], alerts: &[Firing]) {
        self.knock_ons += story.incidents.iter().filter(|incident| incident.is_knock_on).count();
        for incident in story.incidents.iter().filter(|incident| !incident.is_knock_on) {
            let during = alerts.iter().filter(|firing| incident.span.contains(&scrapes[firing.scrapes.start].time));
            let mut names: Vec<_> =
                during.filter(|firing| firing.severity != "info").map(|firing| &*firing.alert).collect();
            names.sort_unstable();
            let told = format!("{}: {:?} at {} gave {names:?}", story.name, incident.kind, incident.span.start);
            *self.incidents.entry(incident.kind).or_default() += 1;
            let wanted = incident.kind.alerts().iter().filter(|alert| names.contains(&alert.name())).count();
            if wanted == 0 {
                self.missed.push(told);
            } else if wanted > 1 || names.windows(2).any(|pair| pair[0] == pair[1]) {
                self.repeated.push(told);
            }
        }
    }

    fn judge_other_alerts(&mut self, host: &Host, story: &Story, scrapes: &[Scrape], alerts: &[Firing]) {
        for firing in alerts.iter().filter(|firing| firing.severity != "info") {
            let time = scrapes[firing.scrapes.start].time;
            let is_about_rows = [Alert::UnusualVolume, Alert::SameRowsAgain].map(Alert::name).contains(&&*firing.alert);
            let is_true = if firing.alert == Alert::AgentDown.name() {
                host.downtimes.iter().any(|down| down.contains(&time))
            } else {
                // The backlog that ends an outage is no news.
                let mut own = story.incidents.iter().filter(|incident| !incident.is_knock_on);
                own.any(|incident| {
                    let is_its_alert = incident.kind.alerts().iter().any(|alert| alert.name() == firing.alert);
                    let span = if is_about_rows && !is_its_alert { &incident.turns } else { &incident.span };
                    span.contains(&time)
                })
            };
            if !is_true {
                let list = if firing.severity == "critical" { &mut self.false_pages } else { &mut self.false_mails };
                list.push(format!("{}: {} at {time}", story.name, firing.alert));
            }
        }
    }

    fn judge_status(&mut self, story: &Story, scrapes: &[Scrape], alerts: &[Firing]) {
        for (index, scrape) in scrapes.iter().enumerate() {
            let Some(trouble) = scrape.settled else { continue };
            let firing: Vec<_> = alerts.iter().filter(|firing| firing.scrapes.contains(&index)).collect();
            let worst = ["critical", "warning", "info"]
                .into_iter()
                .find(|level| firing.iter().any(|one| one.severity == *level));
            let agrees = worst == trouble.map(|alert| alert.severities()[0].name())
                && trouble.is_none_or(|alert| firing.iter().any(|one| one.alert == alert.name()));
            if !agrees {
                self.disagreements.push(format!("{}: {trouble:?} at {} beside {firing:?}", story.name, scrape.time));
            }
        }
    }
}
