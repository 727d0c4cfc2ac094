-- An administrator may have made the schema for a role that cannot create one.
DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'tole') THEN CREATE SCHEMA tole; END IF;
END $$;

CREATE TABLE tole.migrations (
    version integer PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);

-- Every session, as its last writer left it.
CREATE TABLE tole.sessions (
    id text COLLATE "C" PRIMARY KEY,
    status text,
    written_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON tole.sessions (written_at);

-- The logs. `sequence` counts the lines before a batch, and `token` is its writer's.
CREATE TABLE tole.batches (
    session text COLLATE "C",
    sequence bigint,
    line_count bigint NOT NULL,
    token bigint NOT NULL,
    lines bytea NOT NULL,
    PRIMARY KEY (session, sequence)
);

-- Only the sessions that have a writer or wait for a worker, so claiming never meets a finished one.
-- An append usually changes no indexed column, and the free space keeps its update on the page.
CREATE TABLE tole.live (
    id text COLLATE "C" PRIMARY KEY REFERENCES tole.sessions ON DELETE CASCADE,
    -- Both are NULL while it has no writer.
    token bigint,
    lease_until timestamptz,
    -- When a worker may take it once it has no writer. NULL is never.
    due_at timestamptz,
    -- Why the last worker could not run it.
    problem text,
    status text,
    written_at timestamptz
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 500);
CREATE INDEX ON tole.live (due_at) WHERE lease_until IS NULL;
CREATE INDEX ON tole.live (lease_until) WHERE lease_until IS NOT NULL;

-- In place of a foreign key, which would cost every append a query and a lock.
CREATE FUNCTION tole.delete_log() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM tole.batches WHERE session = OLD.id;
    RETURN NULL;
END $$;
CREATE TRIGGER delete_log AFTER DELETE ON tole.sessions FOR EACH ROW EXECUTE FUNCTION tole.delete_log();

-- However a lease ends, an administrator's DELETE included, the session keeps what was written under it.
CREATE FUNCTION tole.end_lease() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    UPDATE tole.sessions SET status = OLD.status, written_at = OLD.written_at WHERE id = OLD.id;
    RETURN NULL;
END $$;
CREATE TRIGGER end_lease AFTER DELETE OR UPDATE OF token ON tole.live FOR EACH ROW
WHEN (OLD.token IS NOT NULL AND OLD.written_at IS NOT NULL) EXECUTE FUNCTION tole.end_lease();

CREATE SEQUENCE tole.tokens;

CREATE TABLE tole.links (
    origin text COLLATE "C" PRIMARY KEY,
    left_at timestamptz,
    retry_at timestamptz,
    kind text NOT NULL,
    status integer NOT NULL
);

CREATE FUNCTION tole.from_now(seconds float8) RETURNS timestamptz LANGUAGE sql STABLE
AS $$ SELECT now() + make_interval(secs => seconds) $$;

-- A table can go from empty to huge in seconds, and a plan that was cached while it was empty would
-- scan it. So the functions below turn scans off for themselves.

-- Gives no token if the session is missing or has a writer.
CREATE FUNCTION tole.open(wanted text, may_create boolean, lease float8, OUT found_it boolean, OUT fence bigint)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF may_create THEN
        INSERT INTO tole.sessions (id) VALUES (wanted) ON CONFLICT DO NOTHING;
    END IF;
    found_it := EXISTS (SELECT FROM tole.sessions WHERE id = wanted);
    IF found_it THEN
        INSERT INTO tole.live AS l (id, token, lease_until)
        VALUES (wanted, nextval('tole.tokens'), tole.from_now(lease))
        ON CONFLICT (id) DO UPDATE SET token = nextval('tole.tokens'), lease_until = excluded.lease_until
        WHERE l.lease_until IS NULL OR l.lease_until <= now()
        RETURNING l.token INTO fence;
    END IF;
END $$;

-- A log's batches in order: one NULL for an empty log, and no row for a missing session.
CREATE FUNCTION tole.read(wanted text) RETURNS SETOF bytea
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY SELECT b.lines FROM tole.sessions s LEFT JOIN tole.batches b ON b.session = s.id
    WHERE s.id = wanted ORDER BY b.sequence;
END $$;

-- Returns whether the log now holds these lines at this place, under this writer.
-- `due_in` is 0 for work that goes on, a parked mission's delay, or NULL if no worker is wanted.
CREATE FUNCTION tole.append(
    target text, fence bigint, place bigint, added bigint, content bytea, ending text, due_in float8
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    log_end bigint;
BEGIN
    -- The row's lock orders this append with any takeover, and with a repeat of itself.
    UPDATE tole.live
    SET status = ending, problem = NULL, written_at = now(),
        due_at = CASE WHEN due_in = 0 THEN least(due_at, now()) ELSE tole.from_now(due_in) END
    WHERE id = target AND token = fence;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    SELECT sequence + line_count INTO log_end FROM tole.batches
    WHERE session = target ORDER BY sequence DESC LIMIT 1;
    IF coalesce(log_end, 0) = place THEN
        INSERT INTO tole.batches VALUES (target, place, added, fence, content);
    ELSIF NOT EXISTS (SELECT FROM tole.batches WHERE session = target AND sequence = place AND lines = content) THEN
        RAISE EXCEPTION 'the log has % lines, but its writer expected %; resume the session',
            coalesce(log_end, 0), place;
    END IF;
    -- A tool starts on the strength of this commit, whatever the server's default.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    RETURN true;
END $$;

-- Returns the tokens that are still good.
CREATE FUNCTION tole.renew(ids text[], fences bigint[], lease float8) RETURNS SETOF bigint
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    FOR i IN 1 .. cardinality(ids) LOOP
        UPDATE tole.live SET lease_until = tole.from_now(lease) WHERE id = ids[i] AND token = fences[i];
        IF FOUND THEN RETURN NEXT fences[i]; END IF;
    END LOOP;
END $$;

-- Ends a lease. With `reschedule`, `due_in` and `trouble` replace what the last append left.
CREATE FUNCTION tole.release(target text, fence bigint, reschedule boolean, due_in float8, trouble text)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    held tole.live;
BEGIN
    SELECT * INTO held FROM tole.live WHERE id = target AND token = fence FOR UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    IF reschedule THEN
        held.due_at := tole.from_now(due_in);
        held.problem := trouble;
    END IF;
    IF held.due_at IS NULL THEN
        DELETE FROM tole.live WHERE id = target;
    ELSE
        UPDATE tole.live SET token = NULL, lease_until = NULL, due_at = held.due_at, problem = held.problem
        WHERE id = target;
        NOTIFY tole_missions;
    END IF;
END $$;

-- Leases the missions that have been due longest. An abandoned one keeps its place in the queue.
CREATE FUNCTION tole.claim(wanted bigint, lease float8, take_over boolean) RETURNS TABLE (mission text, fence bigint)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    lapsed record;
BEGIN
    IF take_over THEN
        FOR lapsed IN
            SELECT id, token FROM tole.live WHERE lease_until <= now()
            ORDER BY lease_until LIMIT 1000 FOR UPDATE SKIP LOCKED
        LOOP
            PERFORM tole.release(lapsed.id, lapsed.token, false, NULL, NULL);
        END LOOP;
    END IF;
    FOR mission IN
        SELECT id FROM tole.live WHERE lease_until IS NULL AND due_at <= now()
        ORDER BY due_at LIMIT wanted FOR UPDATE SKIP LOCKED
    LOOP
        UPDATE tole.live SET token = nextval('tole.tokens'), lease_until = tole.from_now(lease)
        WHERE id = mission RETURNING token INTO fence;
        RETURN NEXT;
    END LOOP;
END $$;

-- Whether any mission is left to finish, and the seconds until one may next be claimed.
CREATE FUNCTION tole.outlook(OUT any_left boolean, OUT next_in float8)
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = off AS $$
    SELECT
        (SELECT true FROM tole.live WHERE lease_until IS NULL AND due_at IS NOT NULL AND problem IS NULL
         ORDER BY due_at LIMIT 1) IS NOT NULL
        OR (SELECT true FROM tole.live WHERE lease_until IS NOT NULL AND due_at IS NOT NULL
            ORDER BY lease_until LIMIT 1) IS NOT NULL,
        extract(epoch FROM least(
            (SELECT min(due_at) FROM tole.live WHERE lease_until IS NULL),
            (SELECT min(lease_until) FROM tole.live)
        ) - now())::float8
$$;
