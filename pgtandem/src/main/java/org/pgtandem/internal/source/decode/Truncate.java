package org.pgtandem.internal.source.decode;

import java.util.List;
import org.pgtandem.internal.pg.Lsn;

/** A TRUNCATE of published tables. */
public record Truncate(List<RelationMessage> tables, boolean cascades, boolean restartsIdentity, Lsn lsn) {
    public List<Long> oids() {
        return tables.stream().map(RelationMessage::oid).toList();
    }
}
