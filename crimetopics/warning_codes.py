"""Every warning's code, with what it means. The manual's list of warnings is made from this."""

from enum import Enum, unique


@unique
class Code(Enum):
    """A kind of warning. Users see its name in lower case, and its value says what it means."""

    # Reading incidents and layers.
    UNREADABLE_ROWS = "Some rows could not be read, and are left out."
    MALFORMED_FILE = "A file is irregular, and the warning says how it was read."
    SKIPPED_INPUT = "A table or a file of the input was not read."
    OVERLAPPING_FILES = "Some rows may be in two of the files, and so counted twice."
    NO_CATEGORY_COLUMN = "A file has no category column, unlike the others."
    DATED_BY_REPORT = "Some rows have no date of occurrence, and are dated by their report."
    TIME_ZONE = "The times were converted to local time, or were taken to be local."
    IDLE_FILTER = "A condition or an excluded point matches no row."
    SEVERAL_LAYERS = "A GIS file has several layers, and the warning says which were taken."
    MISSING_SHAPES = "Some features of a layer have no readable shape, and are left out."
    MONTHS_UNAVAILABLE = "data.police.uk lacks some of the months, or part of their incidents."

    # The quality of the data.
    OUTAGE = "Some dates have no located rows, and are treated as missing."
    INCOMPLETE_PERIOD = "Some dates have so few incidents that they are treated as incomplete."
    MANY_UNLOCATED = "On some dates, unusually many incidents have no place."
    UNREPORTED_AREA = "Part of the study area, or a district, reports nothing for a time."
    UNREPORTED_CATEGORY = "A category is not reported for a time."
    CATEGORIES_CHANGE = "Categories end or begin partway through the data."
    THIN_PERIOD = "A month has few incidents, which is taken for a real fall."
    STRAY_DATES = "Some rows are dated long before or after the rest, and are set aside."
    BARELY_BEGUN = "The last period has barely begun, so it is not learnt from."
    UNFINISHED_PERIOD = "The last period is unfinished, and counts only for the days that it has."
    SWAPPED_AXES = "Some rows have longitude and latitude swapped, and are set aside."
    STRAY_PLACES = "Many rows lie far from the rest, and are set aside."
    MOSTLY_OUTSIDE = "Most incidents lie outside the study area."
    PLACEHOLDER = "Incidents at a geocoder's default point, or the like, count as unlocated."
    POSSIBLE_PLACEHOLDER = "One location has far more incidents than any other, and they are kept."
    VAGUE_TIMES = "The time of day of many incidents is unknown or vague."
    FEW_INCIDENTS = "The forecast rests on few incidents or periods."
    FOUND_BY_PATROLS = "Patrols discover most incidents of a category, so it shows where they went."
    ANONYMISED = "The locations look as if they were moved before publication."
    STREETS_UNUSED = "The locations are anonymous points, so a mesh takes the place of the streets."
    CANNOT_FORECAST = "A forecast from these incidents would be refused."

    # Fitting and forecasting.
    NOT_CONVERGED = "The sampler had not converged, so another seed may give other figures."
    NO_STABLE_TOPICS = "The incidents show no crime topic that recurs."
    UNFAMILIAR_ROWS = "Many labelled rows have no category or no word that the model knows."
    SPARSE_CATEGORY = "A weighted category has too few incidents for a map of its own."
    UNPLACED_COVARIATE = "Some rows of a covariate have no place, and are left out."
    FAR_AHEAD = "The forecast ends long after the data does."
    EMPTY_DISTRICT = "A district has too few incidents to draw a hotspot from."
    THIN_DISTRICT = "A district has so few incidents that its hotspots mean little."
    UNSUPPORTED_PLACES = "Less is flagged than was asked for: no other place has had the incidents."
    FEW_PATROL_AREAS = "Fewer patrol areas or routes fit than were asked for."
    OVERSIZED_CELLS = "Some dense cells are larger than a patrol area may be, and were passed over."
    FEW_FLAGGED_CELLS = "So few cells are flagged that the hotspots are coarse."
    UNSPENT_HOURS = "The hotspots have fewer hours to fill than the patrol hours that were given."
    OTHER_CATEGORIES = "The previous run was of other categories."
    PARTIAL_POPULATION = "The layer of residents covers only part of the study area."

    # Alerts.
    NEEDS_DATES = "The incidents have no dates, so near repeats were not tested."

    # Backtests and scores.
    UNTESTED_PERIODS = "Some periods were not tested, since their data is missing."
    EMPTY_PERIODS = "Some test periods had no incidents, so they have no scores."
    OTHER_SELECTION = "The incidents that are scored may not be chosen as the forecast's were."
    SEEN_INCIDENTS = "Some of the incidents that are scored were in the forecast's training data."
    OTHER_DATES = "The incidents that are scored are of other dates than the forecast."
    PARTIAL_DATES = "The incidents cover only some of the days that are scored."

    # Operations.
    UNMEASURED_PLACES = "Some treated places lie outside the data, or begin after it."
    SMALL_TRIAL = "A trial has too few pairs for its assignment to show anything."

    # Text.
    ASSUMED_ENCODING = "A file of text is not in UTF-8, and was taken to be in Windows-1252."
    REPEATED_IDS = "Some documents have the same id."
    RENAMED_COLUMN = "A kept column was renamed, since the results use its name."
    IGNORED_OPTIONS = "Some options were ignored, since documents are read as the model's were."
    NO_VOCABULARY = "A file of counts has no vocabulary beside it."
    VOCABULARY_MISMATCH = "A file of counts and its vocabulary differ in their number of terms."
    NO_KNOWN_TERMS = "The input holds none of the model's terms."
    FRACTIONAL_COUNTS = "Some counts were fractions, and were rounded."
    STARVED_TOPICS = "The documents' own parts left the topics little to learn from."
    UNKNOWN_SEED_WORDS = "Some seed words are not among the terms, and are left out."
    UNGROUPED = "Some documents are in no group, or the labels give no prevalence."
    MODEL_LEFT_OUT = "A model could not be fitted, and is left out of the evaluation."
    NO_CLASSIFICATION = "The labels allow no classification scores."

    # Sharing and exporting.
    WITHHELD = "A shareable copy withholds a warning that may quote the data."
    LEFT_OUT_FOR_SHARING = "A shareable copy leaves out ids, kept columns or quoted documents."
    POOLED_HOTSPOTS = "Most of a shareable copy's hotspots lie where quiet cells were pooled."
    DISTANT_CRS = "The coordinate system is meant for another part of the world."
    JOIN_MISMATCH = "Some expected incidents lie in none of the joined areas, or in several."
    FORMAT_LIMIT = "A format cannot hold some values, which were cut short or left out."

    # Runs.
    CHANGED_INPUT = "An input is not as it was in the run that is being repeated."
    CHANGED_VERSIONS = "The software's versions are not those of the run that is being repeated."
    INTERRUPTED_RUN = "A run was killed while it wrote its folder, and left spare files."
    UNFIT_WORKER = "A worker of the cluster cannot run the batch, and is passed over."
    UNKNOWN = "The warning was read from a file of another version, which gave it no known code."

    def __str__(self) -> str:
        return self.name.lower()
