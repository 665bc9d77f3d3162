//! Finding a run, and a record, in a long history.

use loadwatch::base::time::{DAY, HOUR, MINUTE, SECOND, Zone};
use loadwatch::demo::writer::Job;

use super::driver::Browser;
use crate::support::{Home, ago};

const LONG_NAME: &str = "SalesforceProductionOpportunityLineItemsNightlyUpsertEmea2";

#[test]
fn the_first_bad_run_of_a_month_of_five_minute_runs_is_two_clicks_from_the_overview() {
    let (home, now) = (Home::new(), ago(MINUTE));
    // A stamp does not tell noon from midnight, so no two runs start at the same millisecond of a second 12 hours apart.
    let end = |n: u32| now - n * 5 * MINUTE - n % 1000 * SECOND / 1000;
    for n in 0..30 * 288 {
        let failed = if n == 7000 {
            77
        } else if (6900..7000).contains(&n) {
            12
        } else {
            0
        };
        home.job().at(end(n)).load(2, failed).unwrap();
    }
    Job::new(home.path("long")).at(ago(HOUR)).load(1_000, 20).unwrap();
    let config = home.config(&format!("every = '5m'\n[[sync]]\nname = '{LONG_NAME}'\ndir = 'long'\nevery = '1d'"));
    let agent = home.agent(&[config]);
    let reason = format!("--reason=https://tickets.example.test/{}", "change0123".repeat(12));
    home.expect(0, &["pause", LONG_NAME, "--until=2d", &reason, config]);
    let (browser, root) = (Browser::start(&home), format!("http://127.0.0.1:{}/", agent.port));

    browser.go(&root);
    browser.expect_text("tickets.example.test");
    let fits = "(table => table.offsetWidth <= table.parentNode.clientWidth)(document.querySelector('table'))";
    assert_eq!(browser.evaluate(fits), true, "the newest runs are pushed out of sight");
    browser.expect_to_fit_a_phone_in_light_and_dark();
    browser.click("contacts");
    browser.click("First bad run");
    browser.expect_text(&format!("Run of {}", Zone::Local.show(end(7000))));
    browser.expect_text("77 rows");

    // The plot and the list's date field lead there too.
    let day = Zone::Local.wall(end(7000)).date();
    browser.go(&format!("{root}syncs/contacts?range=30d"));
    browser.expect_to_fit_a_phone_in_light_and_dark();
    browser.click_on(".plot a:has(rect.failed)");
    browser.expect_text(&format!("{day}: 2"));
    browser.expect_text(&Zone::Local.show(end(7000)));
    let later = Zone::Local.wall(now - 3 * DAY).date();
    browser.evaluate(&format!("document.querySelector('[name=from]').value = '{later}'"));
    browser.click_on("#runs button");
    browser.expect_text(&format!("No run with a fault has ended since {later}"));

    browser.go(&format!("{root}report?day={day}"));
    browser.expect_text("Too many rows are failing");
    browser.expect_to_fit_a_phone_in_light_and_dark();
    browser.click("Month");
    browser.expect_text("To recover");
    assert_eq!(browser.complaints(), Vec::<String>::new());
}
