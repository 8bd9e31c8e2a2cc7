use crate::ID_LEN;

const FIELDS: [&str; 3] = ["repl-id", "repl-offset", "repl-stream-db"];

/// A place in a stream of writes. Servers at the same one hold the same data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    pub id: String,
    /// The bytes of the stream so far.
    pub offset: u64,
    /// The database that the stream last selected.
    pub db: usize,
}

impl Point {
    pub fn parse(id: &str, offset: &str, db: &str) -> Option<Point> {
        let offset = offset.parse::<i64>().ok()?.try_into().ok()?;
        is_id(id).then_some(Point { id: id.into(), offset, db: db.parse().ok()? })
    }

    /// As a snapshot's aux fields.
    pub fn to_fields(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        FIELDS.into_iter().zip([self.id.clone(), self.offset.to_string(), self.db.to_string()])
    }

    pub fn from_fields(fields: &[(Vec<u8>, Vec<u8>)]) -> Option<Point> {
        let [id, offset, db] = FIELDS
            .map(|wanted| str::from_utf8(&fields.iter().find(|(name, _)| name == wanted.as_bytes())?.1).ok());
        Point::parse(id?, offset?, db?)
    }
}

pub(crate) fn is_id(text: &str) -> bool {
    text.len() == ID_LEN && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
