//! Reports over stored clicks: time zones, compacted days and top links.

use jiff::ToSpan;
use waypost::{
    config::Config,
    links::{LinkInput, WriteContext},
    model::{Actor, Email, Name, WorkspaceId},
    service::Service,
    stats::{Click, Period, Subject},
    store::collections::DAILY_STATS,
    support::clock::Clock,
};

use super::{NOW, Recorder, click, period, time};
use crate::support::backend::Backend;

on_every_store!(
    days_and_hours_follow_the_viewers_time_zone,
    compaction_keeps_every_total_and_drops_the_visitor_hashes,
    top_links_add_up_the_days_and_months_of_a_year,
);

async fn days_and_hours_follow_the_viewers_time_zone(backend: Backend) {
    let store = backend.open().await;
    let days = [
        ("UTC", "2030-06-10", "2030-06-10T00:00Z", 24),
        ("Asia/Kolkata", "2030-06-10", "2030-06-09T18:30Z", 24),
        ("Asia/Kathmandu", "2030-06-10", "2030-06-09T18:15Z", 24),
        ("America/St_Johns", "2030-06-10", "2030-06-10T02:30Z", 24),
        ("Pacific/Kiritimati", "2030-06-10", "2030-06-09T10:00Z", 24),
        ("Europe/Zurich", "2030-03-31", "2030-03-30T23:00Z", 23),
        ("Europe/Zurich", "2030-10-27", "2030-10-26T22:00Z", 25),
        // This day has no midnight.
        ("America/Havana", "2030-03-10", "2030-03-10T05:00Z", 23),
    ];
    for (id, (zone, date, start, hours)) in (1..).zip(days) {
        let mut recorder = Recorder::new(store.clone(), WorkspaceId(id));
        let start = time(start);
        // The clicks are in the second before the day, its first second, the seconds on either side of the
        // end of its first hour, its last second, and the second after it.
        let seconds: [i64; 6] = [-1, 0, 3599, 3600, hours * 3600 - 1, hours * 3600];
        recorder.record(seconds.map(|second| click(1, start + second.seconds(), 0))).await;
        let query = format!("from={date}&to={date}&tz={zone}");
        let by_hour = (0..hours).map(|hour| {
            let clicks = match hour {
                0 => 2,
                1 => 1,
                _ => u64::from(hour == hours - 1),
            };
            (start + hour.hours(), clicks)
        });
        for (interval, expected) in [("day", vec![(start, 4)]), ("hour", by_hour.collect())] {
            let report = recorder.report(Subject::Link(1), &format!("{query}&interval={interval}")).await;
            let series: Vec<_> = report.series.iter().map(|point| (point.start, point.clicks)).collect();
            assert_eq!((report.clicks, series), (4, expected), "{query}");
        }
    }
}

async fn compaction_keeps_every_total_and_drops_the_visitor_hashes(backend: Backend) {
    let store = backend.open().await;
    let workspace = WorkspaceId(1);
    let mut recorder = Recorder::new(store.clone(), workspace);
    // The clicks are in the UTC evening, when it is already the next day in Kolkata. They make more records
    // than compaction handles in one batch.
    let evening = |days_ago: i64| time(NOW) - (days_ago * 24 - 8).hours();
    for days_ago in [1, 2, 35, 37, 300] {
        let people = (0..150).map(|link| click(link, evening(days_ago), link as u32 % 10));
        recorder.record(people.chain([Click { is_bot: true, ..click(1, evening(days_ago), 99) }])).await;
    }
    let year_report = async |recorder: &Recorder, subject| recorder.report(subject, "from=2030-01-01").await;
    let both_reports = async || {
        format!(
            "{:?}",
            (
                year_report(&recorder, Subject::Workspace).await,
                year_report(&recorder, Subject::Link(149)).await
            )
        )
    };
    let before = both_reports().await;
    for _ in 0..2 {
        recorder.stats.compact_old_days(workspace, time(NOW)).await.unwrap();
        assert_eq!(both_reports().await, before);
    }
    let all = year_report(&recorder, Subject::Workspace).await;
    assert_eq!((all.clicks, all.visitors, all.bot_clicks), (750, 50, 5));

    let records = store.scan(&DAILY_STATS.of_workspace(workspace), "", "9", 1000).await.unwrap();
    let count_with = |field: &str| records.iter().filter(|(_, text)| text.contains(field)).count();
    assert_eq!([count_with("clicks"), count_with("quarters"), count_with("salt")], [5 * 151, 3 * 151, 151]);
    // Clicks from 35 days ago still count for the viewer's day. Those from 37 days ago count for their UTC
    // day.
    for (date, clicks) in [("11-24", 150), ("11-25", 0), ("11-26", 0), ("11-27", 150)] {
        let query = format!("from=2030-{date}&to=2030-{date}&tz=Asia/Kolkata");
        assert_eq!(recorder.report(Subject::Workspace, &query).await.clicks, clicks, "{date}");
    }
}

async fn top_links_add_up_the_days_and_months_of_a_year(backend: Backend) {
    let config = Config::read(&[backend.setting()].into_iter().collect()).unwrap();
    let (service, _) =
        Service::start(&config, backend.open().await, None, Clock::manual(time(NOW))).await.unwrap();
    let name = Name::parse("acme").unwrap();
    let owner = Email::parse("owner@example.com").unwrap();
    let workspace = service.tenants.create_workspace(name, owner, None).await.unwrap();
    let mut recorder = Recorder::new(service.store.clone(), workspace.id);
    let root = config.root(3000);
    let context = WriteContext { actor: Actor::Operator, workspace: &workspace, root: &root };
    let mut links = Vec::new();
    for (code, days) in [
        ("edges", vec![("2029-12-14", 50), ("2029-12-15", 1), ("2030-12-14", 2), ("2030-12-15", 50)]),
        ("steady", vec![("2030-01-01", 2), ("2030-06-15", 2), ("2030-11-30", 2)]),
        ("spike", vec![("2030-06-16", 5)]),
        ("deleted", vec![("2030-06-16", 9)]),
    ] {
        let url = Some(Some("https://example.com/".to_owned()));
        let input = LinkInput { url, code: Some(code.to_owned()), ..LinkInput::default() };
        let link = service
            .links
            .creator
            .create_many(&context, vec![Ok(input)])
            .await
            .unwrap()
            .remove(0)
            .unwrap()
            .into_link();
        for (date, clicks) in days {
            let one_click = click(link.details.position, time(&format!("{date}T12:00Z")), 0);
            recorder
                .record([vec![Click { is_bot: true, ..one_click.clone() }], vec![one_click; clicks]].concat())
                .await;
        }
        links.push(link);
    }
    service.links.editor.delete(&context, links[3].handle()).await.unwrap();

    for (query, clicks, expected) in [
        ("from=2029-12-15&to=2030-12-14", 23, vec![("steady", 6), ("spike", 5), ("edges", 3)]),
        ("from=2030-06-01&to=2030-06-30", 16, vec![("spike", 5), ("steady", 2)]),
        ("from=2030-06-01&to=2030-06-15", 2, vec![("steady", 2)]),
    ] {
        let top = service.stats.top_links(workspace.id, &period(query), &service.links.search).await.unwrap();
        assert_eq!(
            Vec::from_iter(top.iter().map(|(link, clicks)| (link.key.code.as_str(), *clicks))),
            expected
        );
        assert_eq!(recorder.report(Subject::Workspace, query).await.clicks, clicks, "{query}");
    }
}

#[tokio::test]
async fn visitors_of_a_utc_day_count_for_one_local_day() {
    let backend = Backend::sqlite();
    let mut recorder = Recorder::new(backend.open().await, WorkspaceId(1));
    for (day, visitors) in [(24, 1), (25, 2), (26, 4)] {
        recorder.record((0..visitors).map(|n| click(1, time(&format!("2030-12-{day}T06:00Z")), n))).await;
    }
    for (zone, now, expected) in [
        ("UTC", "06:57", [1, 2, 4, 0]),
        ("America/Los_Angeles", "06:57", [1, 6, 0, 0]),
        ("America/Los_Angeles", "08:00", [1, 2, 4, 0]),
        ("Asia/Tokyo", "15:00", [1, 2, 0, 4]),
    ] {
        let visitors = async |query: String| {
            let input = serde_urlencoded::from_str(&format!("tz={zone}{query}")).unwrap();
            let period = Period::parse(&input, time(&format!("2030-12-26T{now}Z"))).unwrap();
            recorder.stats.report(WorkspaceId(1), Subject::Workspace, &period).await.unwrap().visitors
        };
        for (day, expected) in (24..).zip(expected) {
            let query = format!("&from=2030-12-{day}&to=2030-12-{day}");
            assert_eq!(visitors(query).await, expected, "the {day}th in {zone} at {now}");
        }
        assert_eq!(visitors(String::new()).await, 7, "{zone} at {now}");
    }
}
