//! tole sessions, link health and a mission queue on PostgreSQL.
