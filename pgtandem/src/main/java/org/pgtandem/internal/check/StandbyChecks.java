package org.pgtandem.internal.check;

import org.pgtandem.internal.pg.PgConnection;
import org.pgtandem.internal.source.PhysicalStandbys;
import org.pgtandem.internal.source.Slot;

/** Warns of standby setups in which a failover of the source would lose the slot, or which stall the stream. */
final class StandbyChecks {
    private static final String SETUP_HINT = "On each standby set primary_slot_name, hot_standby_feedback = on,"
            + " sync_replication_slots = on and a dbname in primary_conninfo. On the source, list their slots in"
            + " synchronized_standby_slots.";

    private StandbyChecks() {}

    static void warn(CheckFindings findings, PgConnection source) {
        PhysicalStandbys standbys = new PhysicalStandbys(source);
        if (standbys.areConnected() && source.major() < Slot.FIRST_WITH_FAILOVER) {
            findings.warning(
                    "the source has standbys, and before version 17 a failover loses the slot",
                    "Everything must then be copied again.",
                    null);
        } else if (standbys.areConnected() && !standbys.hasSynchronizedSlots()) {
            findings.warning(
                    "the source has standbys, and synchronized_standby_slots names none",
                    "We can read changes that a standby lacks. If it is then promoted, or has no copy of the slot,"
                            + " everything must be copied again.",
                    SETUP_HINT);
        }
        findings.warnOf(
                standbys.inactiveSynchronizedSlots(),
                "synchronized_standby_slots on the source names slots that no standby is using",
                "The source sends us nothing meanwhile.",
                "Start those standbys, or take their slots out of that setting and reload the source.");
        findings.warnOf(
                standbys.slotsWithoutFeedback(),
                "the standbys on these slots of the source send no hot_standby_feedback",
                "They cannot keep a copy of our slot, so a failover to one of them loses it.",
                SETUP_HINT);
    }
}
