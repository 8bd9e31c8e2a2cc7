//! Publishing and subscribing.

use slotwise_cluster::Audience;
use slotwise_commands::table::{KeySpec, Reach};
use slotwise_commands::{Args, Context, Error, Outcome, reply_text};
use slotwise_resp::{Case, glob_match};

use super::{Call, Command, Family, SessionHandler};
use crate::Engine;
use crate::push::{self, Topic};
use crate::registry::Run::{Ordered, Shared};

const QUERY: &str = "pubsub loading stale";
const SHARD_CHANNELS: KeySpec = KeySpec::range(1, -1, 1, "not_key");

const fn subscribing(name: &'static str, run: SessionHandler) -> Command {
    Command::new(name, -2, Ordered(run)).flags("denyoom pubsub noscript loading stale").reach(Reach::Server)
}

const fn unsubscribing(name: &'static str, run: SessionHandler) -> Command {
    Command::new(name, -1, Ordered(run)).flags("pubsub noscript loading stale").reach(Reach::Server)
}

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("pubsub", "", &[
    subscribing("subscribe", |call, args| subscribe(call, args, Topic::Channel))
        .doc("2.0.0", "channel ...", "Asks for the messages of these channels."),
    subscribing("psubscribe", |call, args| subscribe(call, args, Topic::Pattern))
        .doc("2.0.0", "pattern ...", "Asks for the messages of the channels that match."),
    subscribing("ssubscribe", |call, args| subscribe(call, args, Topic::ShardChannel)).keys(SHARD_CHANNELS)
        .doc("7.0.0", "shardchannel ...", "Asks for the messages of these shard channels."),
    unsubscribing("unsubscribe", |call, args| unsubscribe(call, args, Topic::Channel))
        .doc("2.0.0", "[channel ...]", "Ends the subscriptions to these channels, or to all."),
    unsubscribing("punsubscribe", |call, args| unsubscribe(call, args, Topic::Pattern))
        .doc("2.0.0", "[pattern ...]", "Ends the subscriptions to these patterns, or to all."),
    unsubscribing("sunsubscribe", |call, args| unsubscribe(call, args, Topic::ShardChannel)).keys(SHARD_CHANNELS)
        .doc("7.0.0", "[shardchannel ...]", "Ends the subscriptions to these shard channels, or to all."),
    Command::new("publish", 3, Shared(|cx, engine, args| publish(cx, engine, args, Topic::Channel)))
        .flags("pubsub loading stale fast")
        .doc("2.0.0", "channel message", "Sends a message, and counts the subscriptions that get it."),
    Command::new("spublish", 3, Shared(|cx, engine, args| publish(cx, engine, args, Topic::ShardChannel)))
        .flags("pubsub loading stale fast").key(1, "not_key")
        .doc("7.0.0", "shardchannel message", "Sends a message to a shard channel."),
    Command::container("pubsub").doc("2.8.0", "", "Inspects subscriptions."),
    Command::new("pubsub|channels", -2, Shared(|cx, engine, args| list(cx, engine, args, Topic::Channel))).flags(QUERY)
        .doc("2.8.0", "[pattern]", "Lists the channels that have subscribers."),
    Command::new("pubsub|shardchannels", -2, Shared(|cx, engine, args| list(cx, engine, args, Topic::ShardChannel)))
        .flags(QUERY)
        .doc("7.0.0", "[pattern]", "Lists the shard channels that have subscribers."),
    Command::new("pubsub|numsub", -2, Shared(|cx, engine, args| count(cx, engine, args, Topic::Channel))).flags(QUERY)
        .doc("2.8.0", "[channel ...]", "Counts the subscribers of each channel."),
    Command::new("pubsub|shardnumsub", -2, Shared(|cx, engine, args| count(cx, engine, args, Topic::ShardChannel)))
        .flags(QUERY)
        .doc("7.0.0", "[shardchannel ...]", "Counts the subscribers of each shard channel."),
    Command::new("pubsub|numpat", 2, Shared(numpat)).flags(QUERY)
        .doc("2.8.0", "", "Counts the different patterns that have subscribers."),
    Command::help("pubsub|help", "6.2.0"),
]);

fn confirm(call: &mut Call, command: &str, topic: Topic, name: Option<&[u8]>) {
    call.reply.push(3);
    call.reply.bulk(command);
    call.reply.bulk_or_null(name);
    call.reply.count(call.session.subscriptions.count(topic));
}

fn subscribe(call: &mut Call, args: &mut Args, topic: Topic) -> Outcome {
    for name in args.clone() {
        call.engine.channels.subscribe(call.session.listener(), &mut call.session.subscriptions, topic, name);
        confirm(call, args.command(), topic, Some(name));
    }
    Ok(())
}

fn unsubscribe(call: &mut Call, args: &mut Args, topic: Topic) -> Outcome {
    let names: Vec<Box<[u8]>> = if args.has_more() {
        args.map(Box::from).collect()
    } else {
        call.session.subscriptions.of(topic).iter().cloned().collect()
    };
    for name in &names {
        call.engine.channels.unsubscribe(
            call.session.listener(),
            &mut call.session.subscriptions,
            topic,
            name,
        );
        confirm(call, args.command(), topic, Some(name));
    }
    if names.is_empty() {
        confirm(call, args.command(), topic, None);
    }
    Ok(())
}

fn publish(cx: &mut Context, engine: &Engine, args: &mut Args, topic: Topic) -> Outcome {
    // In a cluster, the bus takes it to replicas too.
    if !cx.db.settings().cluster_enabled {
        cx.db.pass_on(3, |record| {
            let mut args = args.clone();
            record.bulk(args.command());
            (0..2).for_each(|_| reply_text(record, args.text().ok()));
        });
    }
    let (channel, message) = (args.bytes()?, args.text()?);
    if cx.db.settings().cluster_enabled {
        let audience = if topic == Topic::Channel { Audience::Cluster } else { Audience::Shard };
        engine.publish_on_bus(audience, channel, message.bytes);
    }
    let count = match engine.sentinel.service.get() {
        Some(sentinel) => sentinel.publish(channel, message.bytes).map(|()| 1).map_err(Error::new)?,
        None => push::publish(engine, &mut cx.db, topic, channel, message),
    };
    cx.reply.count(count);
    Ok(())
}

fn list(cx: &mut Context, engine: &Engine, args: &mut Args, topic: Topic) -> Outcome {
    let pattern = args.peek(0).unwrap_or(b"*");
    if args.len() > 1 {
        let subcommand = args.with_name(1).next().unwrap_or_default();
        return Err(Error::join(&[
            b"ERR unknown subcommand or wrong number of arguments for '",
            subcommand,
            b"'. Try PUBSUB HELP.",
        ]));
    }
    let all = engine.channels.read();
    let mut names: Vec<_> =
        all.of(topic).keys().filter(|name| glob_match(pattern, name, Case::Sensitive)).collect();
    names.sort();
    cx.reply.bulks(names);
    Ok(())
}

fn count(cx: &mut Context, engine: &Engine, args: &mut Args, topic: Topic) -> Outcome {
    let all = engine.channels.read();
    cx.reply.array(2 * args.len());
    for name in args {
        cx.reply.bulk(name);
        cx.reply.count(all.of(topic).get(name).map_or(0, |audience| audience.len()));
    }
    Ok(())
}

fn numpat(cx: &mut Context, engine: &Engine, _: &mut Args) -> Outcome {
    cx.reply.count(engine.channels.read().of(Topic::Pattern).len());
    Ok(())
}
