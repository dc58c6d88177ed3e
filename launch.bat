@echo off
rem Sets Voicekiln up if need be, and starts it. Arguments go to app.py: try --help.
setlocal DisableDelayedExpansion
set "FITS=import sys, sqlite3, sysconfig; sys.exit(not (sys.version_info[0] == 3 and sys.version_info[1] in range(11, 15) and sysconfig.get_platform() == 'win-amd64'))"
set "UV_INSTALLER=https://astral.sh/uv/0.12.5/install.ps1"
set "OWN=%~dp0.python"
set "PYTHON="
if not exist "%~dp0scripts\launcher.py" goto zipped

rem Running each one also passes over the python.exe that only opens the Microsoft Store.
if defined VOICEKILN_PYTHON set PYTHON="%VOICEKILN_PYTHON%"
if defined PYTHON call :check
if not defined PYTHON call :own
if not defined PYTHON call :try py -3
if not defined PYTHON call :try py -3.13
if not defined PYTHON call :try py -3.12
if not defined PYTHON call :try py -3.11
if not defined PYTHON call :try py -3.14
if not defined PYTHON call :try python
if not defined PYTHON call :try python3
if not defined PYTHON goto fetch

:run
%PYTHON% "%~dp0scripts\launcher.py" %*
set "STATUS=%ERRORLEVEL%"
if "%STATUS%"=="0" exit /b 0
if "%STATUS%"=="130" exit /b 130
goto failed

:own
set "FOUND="
for /d %%D in ("%OWN%\cpython-*") do set "FOUND=%%~D"
if not defined FOUND exit /b 0
set PYTHON="%FOUND%\python.exe"
goto check

:try
set "PYTHON=%*"
:check
%PYTHON% -I -c "%FITS%" >nul 2>nul
if not "%ERRORLEVEL%"=="0" set "PYTHON="
exit /b 0

:zipped
echo The rest of Voicekiln is not beside this file. Extract the whole zip first, then start it from there. 1>&2
set "STATUS=1"
goto failed

:fetch
echo Voicekiln needs 64-bit Python 3.11 to 3.14, and found none. 1>&2
if defined VOICEKILN_FETCH_PYTHON goto download
if defined VOICEKILN_NO_PAUSE goto missing
choice /m "Download one into Voicekiln's folder, with uv from astral.sh? Nothing else on this computer changes" 1>&2
if not "%ERRORLEVEL%"=="1" goto missing

:download
setlocal
set "UV_UNMANAGED_INSTALL=%OWN%\uv"
rem PowerShell 7's modules would break the installer under Windows PowerShell.
set "PSModulePath="
powershell -NoProfile -ExecutionPolicy Bypass -Command "irm $env:UV_INSTALLER | iex" 1>&2
rem The x64 build on ARM too, where some of the libraries have none.
"%OWN%\uv\uv.exe" python install cpython-3.13-windows-x86_64-none --install-dir "%OWN%" --reinstall --no-bin --no-registry --no-cache --no-config 1>&2
endlocal
call :own
if defined PYTHON goto run
echo Python could not be downloaded. Check the internet connection, and that this folder can be written to. 1>&2

:missing
echo Start this again and answer Y, or set VOICEKILN_FETCH_PYTHON=1, and it downloads its own. 1>&2
echo Or install one with: winget install Python.Python.3.13 1>&2
echo If you have one somewhere else, put its path in VOICEKILN_PYTHON. 1>&2
set "STATUS=1"

:failed
rem After a double click the window would close, and take the message with it.
if not defined VOICEKILN_NO_PAUSE pause 1>&2
exit /b %STATUS%
