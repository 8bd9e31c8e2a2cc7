//! The thread behind `metrics-port`. It never waits for a socket or a core, so it answers while they are stuck.

mod exchange;
mod exposition;
mod http;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token, Waker};
use slotwise_engine::{Engine, Health, Origin};

use self::exchange::Exchange;
use self::http::{Page, Response};

/// One more takes the place of the oldest, so idle connections keep nobody out.
const MAX_CONNECTIONS: usize = 32;
/// Those being served, and those on their way to the thread.
pub const MAX_METRICS_SOCKETS: usize = 2 * MAX_CONNECTIONS;
/// A survey holds every shard, so scrapes that come closer together than this share one.
const SURVEY_INTERVAL: Duration = Duration::from_millis(100);
const MESSAGES: Token = Token(0);

pub struct Metrics {
    arrivals: Sender<(OwnedFd, Option<SocketAddr>)>,
    waker: Arc<Waker>,
}

impl Metrics {
    pub fn start(engine: Arc<Engine>) -> io::Result<Metrics> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), MESSAGES)?);
        let (sender, arrivals) = bounded(MAX_CONNECTIONS);
        let site = Site {
            engine,
            poll,
            waker: waker.clone(),
            arrivals,
            exchanges: BTreeMap::new(),
            last_token: MESSAGES,
            survey: None,
            next_survey: Instant::now(),
        };
        std::thread::Builder::new().name("metrics".into()).spawn(move || site.run())?;
        Ok(Metrics { arrivals: sender, waker })
    }

    /// Closes the connection if the thread is behind.
    pub fn adopt(&self, socket: OwnedFd, peer: Option<SocketAddr>) {
        if self.arrivals.try_send((socket, peer)).is_ok() {
            wake(&self.waker);
        }
    }
}

fn wake(waker: &Waker) {
    waker.wake().expect("an eventfd can always be written");
}

struct Site {
    engine: Arc<Engine>,
    poll: Poll,
    waker: Arc<Waker>,
    arrivals: Receiver<(OwnedFd, Option<SocketAddr>)>,
    /// Tokens rise, so the oldest is first.
    exchanges: BTreeMap<Token, Exchange>,
    last_token: Token,
    /// Where the text of INFO will come, if it has been asked for.
    survey: Option<Receiver<String>>,
    next_survey: Instant,
}

impl Site {
    fn run(mut self) {
        let mut events = Events::with_capacity(MAX_CONNECTIONS + 1);
        loop {
            self.admit();
            self.share_survey();
            // There are few, so each gets a turn whichever of them is ready.
            self.exchanges
                .retain(|_, exchange| exchange.advance(|page, peer| answer(&self.engine, page, peer)));
            let deadlines = self.exchanges.values().map(Exchange::deadline);
            let next = deadlines.min().into_iter().chain(self.ask_for_survey()).min();
            let timeout = next.map(|next| next.saturating_duration_since(Instant::now()));
            if let Err(error) = self.poll.poll(&mut events, timeout) {
                assert!(error.kind() == ErrorKind::Interrupted, "epoll failed: {error}");
            }
        }
    }

    fn admit(&mut self) {
        for (socket, peer) in self.arrivals.try_iter().take(MAX_CONNECTIONS) {
            if self.exchanges.len() == MAX_CONNECTIONS {
                self.exchanges.pop_first();
            }
            self.last_token.0 += 1;
            let (mut stream, interest) = (TcpStream::from(socket), Interest::READABLE | Interest::WRITABLE);
            if self.poll.registry().register(&mut stream, self.last_token, interest).is_ok() {
                self.exchanges.insert(self.last_token, Exchange::new(stream, peer));
            }
        }
    }

    fn share_survey(&mut self) {
        let Some(info) = self.survey.as_ref().and_then(|survey| survey.try_recv().ok()) else { return };
        (self.survey, self.next_survey) = (None, Instant::now() + SURVEY_INTERVAL);
        let response = Response::metrics(exposition::from_info(&info));
        for exchange in self.exchanges.values_mut().filter(|exchange| exchange.is_waiting()) {
            exchange.respond(&response);
        }
    }

    /// Returns when to try again, if one is wanted and it is too soon.
    fn ask_for_survey(&mut self) -> Option<Instant> {
        if self.survey.is_some() || !self.exchanges.values().any(Exchange::is_waiting) {
            return None;
        }
        if Instant::now() < self.next_survey {
            return Some(self.next_survey);
        }
        let ((sender, survey), waker) = (bounded(1), self.waker.clone());
        self.engine.request_info(move |info| {
            _ = sender.send(info);
            wake(&waker);
        });
        self.survey = Some(survey);
        None
    }
}

/// None if the answer must wait for a survey.
fn answer(engine: &Engine, page: Page, peer: Option<SocketAddr>) -> Option<Response> {
    match page {
        Page::Metrics => engine.is_protected_from(&Origin { peer, ..Origin::default() }).then(|| {
            Response::plain("403 Forbidden", "protected mode serves metrics only to loopback clients")
        }),
        Page::Health => Some(match engine.health() {
            Health::Serving => Response::plain("200 OK", "ok"),
            Health::Loading => Response::unavailable("loading"),
            Health::Stopping => Response::unavailable("stopping"),
            Health::Stuck(core) => Response::unavailable(&format!("core {core} is stuck")),
        }),
    }
}

#[cfg(test)]
mod tests {
    use slotwise_config::{Config, IoDriver};

    use super::*;
    use crate::control::Control;
    use crate::cores::Cores;

    #[test]
    fn protected_mode_keeps_metrics_from_strangers_but_not_the_health_check() {
        let [stranger, neighbour] = ["192.0.2.1:1", "127.0.0.1:1"].map(|address| address.parse().ok());
        for protected_mode in [true, false] {
            let mut config = Config::default();
            (config.shards, config.io_driver, config.protected_mode) = (1, IoDriver::Epoll, protected_mode);
            let (control, _) = Control::new(Poll::new().unwrap().registry(), MESSAGES).unwrap();
            let cores = Cores::start(config, control).unwrap();
            let is_refused = |page, peer| {
                answer(&cores.engine(), page, peer).is_some_and(|response| {
                    response.to_bytes(http::Method::Head).starts_with(b"HTTP/1.1 403")
                })
            };
            assert_eq!(is_refused(Page::Metrics, stranger), protected_mode);
            assert!(!is_refused(Page::Metrics, neighbour) && !is_refused(Page::Health, stranger));
            cores.stop().unwrap();
        }
    }
}
