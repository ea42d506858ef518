# Searches by AIC or BIC, with step or MASS::stepAIC.

search_by_aic <- function(problem, options) {
  if (isTRUE(problem$firth)) return(search_with_firth(problem, options, decide_by_firth_aic))
  get_family(problem)$validate_aic_response(problem)
  withRestarts(run_step(problem, options), use_step = function() {
    warning("stepAIC fails on a model of strata alone, so step was used")
    run_step(problem, modifyList(options, list(via = "step")))
  })
}

get_aic_penalty <- function(problem, options) {
  if (!is.null(options[["k"]])) return(options[["k"]])
  if (options$criterion == "aic") 2 else log(get_family(problem)$count_bic_rows(problem))
}

run_step <- function(problem, options) {
  start <- make_model_fitter(problem)(get_start_model(problem, options))
  k <- get_aic_penalty(problem, options)
  limit <- compute_exact_fit_threshold(problem)
  is_exact <- function(fit) get_family(problem)$is_least_squares && deviance(fit) <= limit

  visits <- list()
  visit <- function(fit, aic) {
    model <- get_model_terms(problem, fit)
    only_strata <- length(model) == 0 && !is.null(problem$strata)
    if (only_strata && options$via == "stepAIC") invokeRestart("use_step")
    exact <- is_exact(fit)
    aic <- if (exact) -Inf else aic
    visits[[length(visits) + 1]] <<- list(model = model, aic = aic, exact = exact)
    # Past an exact fit, step would go on ranking rounding errors.
    if (exact) invokeRestart("finish", fit)
    aic
  }
  note_table <- function(table, action) {
    table <- unclass(table)
    table$AIC[table$RSS <= limit] <- -Inf # only lm's tables have an RSS
    visits[[length(visits)]][[action]] <<- table
  }

  if (is_exact(start)) return(as_search(list(get_model_terms(problem, start)), list(make_decision(-Inf)), TRUE))
  model_environment <- environment(formula(start))
  scope <- list(
    lower = build_formula(problem, which(problem$forced), env = model_environment),
    upper = build_formula(problem, seq_along(problem$terms), env = model_environment)
  )
  arguments <- list(start, scope, direction = options$direction, trace = 0, keep = visit, k = k)
  final <- withRestarts(
    do.call(make_instrumented_step(options$via, note_table), arguments, envir = model_environment),
    finish = identity
  )
  # If a refit comes out worse than its table promised, step returns it without recording it.
  if (!setequal(get_model_terms(problem, final), visits[[length(visits)]]$model)) {
    withRestarts(visit(final, extractAIC(final, k = k)[2]), finish = identity)
  }
  convert_visits_to_search(visits, get_family(problem)$is_least_squares)
}

# A move's criterion is that of the model it leads to, as the table of candidates gives it. With
# fractional binomial weights, the refit's AIC is another number. For lm, it is the refit's, as in
# step's own record: add1's table omits the constant that extractAIC adds for rows of weight 0.
convert_visits_to_search <- function(visits, is_least_squares) {
  get_aic <- if (is_least_squares) function(from, to) to$aic else get_move_aic
  after <- c(visits[-1], visits[length(visits)])
  decisions <- Map(function(from, to) make_decision(get_aic(from, to), compute_aic_margin(from)), visits, after)
  as_search(lapply(visits, `[[`, "model"), decisions, visits[[length(visits)]]$exact)
}

get_move_aic <- function(from, to) {
  if (identical(from, to) || to$exact || any(from$drops$Df == 0, na.rm = TRUE)) return(to$aic)
  min(from$drops$AIC[-1], from$additions$AIC[which(from$additions$Df != 0)], na.rm = TRUE)
}

# step itself, except that `watch` sees the tables of candidates, which step only prints.
make_instrumented_step <- function(via, watch) {
  watching <- function(tabulate, action) {
    function(...) {
      table <- tabulate(...)
      watch(table, action)
      table
    }
  }
  if (via == "step") {
    search <- stats::step
    tables <- list(drop1 = watching(drop1, "drops"), add1 = watching(add1, "additions"))
  } else {
    search <- MASS::stepAIC
    tables <- list(
      dropterm = watching(MASS::dropterm, "drops"),
      addterm = watching(MASS::addterm, "additions")
    )
  }
  environment(search) <- list2env(tables, parent = environment(search))
  search
}

# The first row of each table is the model as it is. A term without degrees of freedom leaves
# whatever the criterion, and never enters.
compute_aic_margin <- function(visit) {
  if (any(visit$drops$Df == 0, na.rm = TRUE)) return(Inf)
  staying <- c(visit$drops$AIC, visit$additions$AIC)[1]
  additions <- visit$additions$AIC[which(visit$additions$Df != 0)]
  compute_runner_up_margin(c(staying, visit$drops$AIC[-1], additions))
}
